/** A failure with a code to act on and a message for people. The portal and the wing both answer in this shape. */
export class Failure extends Error {
  constructor({ error, message, fix }) {
    super(message ?? error);
    this.code = error;
    this.fix = fix;
  }
}
