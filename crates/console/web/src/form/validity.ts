// Lets a control keep its form from being sent while it holds text that the manifest cannot take.
type Control = HTMLInputElement | HTMLTextAreaElement;

/** A `ref` for a control. While there is a reason, the browser refuses to submit the form, and says why. */
export function refuseWith(reason: string | undefined): (control: Control | null) => void {
  return (control) => control?.setCustomValidity(reason ?? '');
}

/** Shows the first such refusal in the form, and says whether there was one. A required field that is empty does not count. */
export function reportRefusal(form: HTMLFormElement): boolean {
  const refusing = [...form.querySelectorAll<Control>('input, textarea')].find((control) => control.validity.customError);
  refusing?.reportValidity();
  return !!refusing;
}
