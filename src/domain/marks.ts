/** U+2060, which has no width. It keeps the Gateway from reading a prompt as a command. */
export const mark = "\u2060";

const placedMarks = /\u2060(?=[/!])|(?<=\$)\u2060|\n\u2060$/g;

/** Removes the marks that the SDK places, and leaves a writer's own U+2060 elsewhere alone. */
export const stripMarks = (text: string): string =>
  text.includes(mark) ? text.replace(placedMarks, "") : text;
