// The random key to which the server ties the session's cookie.
// A page on another port of this host can set that cookie, but it cannot read this origin's storage.
const STORED_AS = 'drawgate-console-key';
const KEY_BYTES = 32;

/** This serves a browser that has no key yet, or that allows no storage. */
const newKey = Array.from(crypto.getRandomValues(new Uint8Array(KEY_BYTES)), (byte) => byte.toString(16).padStart(2, '0')).join('');

/** Each call reads the storage again, because another tab may have signed in with a new key since the storage was cleared. */
export function consoleKey(): string {
  try {
    const stored = localStorage.getItem(STORED_AS);
    if (stored) return stored;
    localStorage.setItem(STORED_AS, newKey);
  } catch {
    // Without storage, a sign-in lasts as long as the page.
  }
  return newKey;
}
