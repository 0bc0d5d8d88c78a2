// Only plain fields may stand before `state`, so a match cannot begin inside anybody's text.
const head = /^\{"type":"event","event":"chat","payload":\{(?:"\w+":(?:"[^"\\]*"|\d+),)*"state":"delta",/;
const tail = /\},"seq":(\d+)\}$/;

/**
 * The Gateway sends each piece of text in an `agent` frame, and repeats all the text so far in a `chat` frame: the
 * echo. This recognises an echo by its start and its end and returns its `seq`, so that it need not be parsed. Any
 * other frame gives `undefined`.
 */
export const seqOfEcho = (text: string): number | undefined => {
  const seq = head.test(text) ? tail.exec(text.slice(-24))?.[1] : undefined;
  return seq === undefined ? undefined : Number(seq);
};
