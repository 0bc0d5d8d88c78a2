// Only plain fields may stand before `state`, so a match cannot begin inside anybody's text.
const head = /^\{"type":"event","event":"chat","payload":\{(?:"\w+":(?:"[^"\\]*"|\d+),)*"state":"delta",/;
const tail = /\},"seq":(\d+)\}$/;

/**
 * The Gateway sends each piece of text on `agent`, and echoes it on `chat` with all the text so far. This knows an
 * echo by its two ends and gives its `seq`, so that it need not be parsed. Any other layout gives `undefined`.
 */
export const seqOfEcho = (text: string): number | undefined => {
  const seq = head.test(text) ? tail.exec(text.slice(-24))?.[1] : undefined;
  return seq === undefined ? undefined : Number(seq);
};
