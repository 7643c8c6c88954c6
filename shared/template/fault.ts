/** Why a template stopped. The message is made of our words and the template's own names, never of a value. */
export class TemplateFault extends Error {
  /** The byte of the template at which it happened. */
  offset: number | undefined;

  constructor(message: string, offset?: number) {
    super(message);
    this.offset = offset;
  }
}

/** The template asked for more than a limit allows. */
export class OverLimit extends TemplateFault {}

export function fault(message: string, offset?: number): never {
  throw new TemplateFault(message, offset);
}

/** A library's own error may quote its input, so it gives way to `message`. */
export function orFault<T>(message: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof TemplateFault ? error : new TemplateFault(message);
  }
}
