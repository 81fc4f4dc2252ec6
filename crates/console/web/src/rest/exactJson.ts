// Reads and writes JSON without changing the numbers that JavaScript would, such as 1.0 and 9007199254740993.

// Such a number passes through JSON.parse and JSON.stringify as a string behind this mark, which no text can guess.
const MARK = `number-${crypto.getRandomValues(new Uint32Array(4)).join('-')}:`;
const MARKED = new RegExp(`"${MARK}([^"]+)"`, 'g');
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export class ExactNumber {
  constructor(readonly source: string) {}

  toString(): string {
    return this.source;
  }

  toJSON(): string {
    return MARK + this.source;
  }
}

/** `source` is a number of JSON. */
export function numberOf(source: string): number | ExactNumber {
  return String(Number(source)) === source ? Number(source) : new ExactNumber(source);
}

export function readJson(text: string): unknown {
  // This also refuses what is not JSON, which the pattern relies on.
  const plain: unknown = JSON.parse(text);
  const marked = text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : JSON.stringify(numberOf(token))));
  if (marked === text) return plain;
  return JSON.parse(marked, (_, value: unknown) => (typeof value === 'string' && value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value));
}

export function writeJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(MARKED, '$1');
}
