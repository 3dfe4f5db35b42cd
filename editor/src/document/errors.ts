/** An edit that was not made. Its message is a plain sentence for the user. */
export class EditError extends Error {}
