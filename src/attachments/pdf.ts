import * as Effect from "effect/Effect";

/** What a PDF holds. */
export interface PdfContent {
  /** Its text, with a line that numbers each page. */
  readonly text: string;
  /** The numbers of the pages that are pictures with hardly any text, as a scan's are. */
  readonly scans: ReadonlyArray<number>;
  /** The first page that has a picture or a drawing beside its text. The model gets only the text of such a page. */
  readonly figurePage: number | undefined;
}

/** The part of a page of PDF.js that is used here. The library's own types do not resolve as ES modules. */
interface Page {
  getTextContent(): Promise<{
    readonly items: ReadonlyArray<{ str: string; hasEOL: boolean } | { type: string }>;
  }>;
  getAnnotations(): Promise<
    ReadonlyArray<{ fieldName?: string; fieldValue?: string | ReadonlyArray<string> }>
  >;
  getOperatorList(): Promise<{ readonly fnArray: ReadonlyArray<number> }>;
}

/** The Gateway draws a page for the model if it has less text than this. */
const fewChars = 200;
/** A page without text that takes more steps than this to draw has a diagram, or letters made into outlines. */
const fewStrokes = 100;
/** A page with more lines and shapes than this has a chart or a diagram, and not only a few rules. */
const fewShapes = 30;
const mostPages = 2_000;

const explain = (error: unknown): string =>
  error instanceof Error && error.name === "PasswordException"
    ? "is protected by a password. Attach a copy without one"
    : `cannot be read as a PDF (${error instanceof Error ? error.message : error})`;

/** Fails with what is wrong with the file. It stops reading once the text is longer than `mostChars`. */
export const readPdf = (bytes: Uint8Array, mostChars: number): Effect.Effect<PdfContent, string> =>
  Effect.tryPromise({
    try: async (signal) => {
      // Loaded on first use, as it is larger than the rest of the SDK. On Node 20, its later versions fail to read
      // what a page draws after its first text.
      const { getDocumentProxy, getResolvedPDFJS } = await import("unpdf");
      const { OPS } = await getResolvedPDFJS();
      const pictures = new Set([
        OPS.paintImageXObject,
        OPS.paintInlineImageXObject,
        OPS.paintImageMaskXObject,
      ]);
      // The library takes its buffer away from the caller, so it gets a copy.
      const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 });
      try {
        if (pdf.numPages > mostPages) throw new Error(`it has more than ${mostPages} pages`);
        const scans: Array<number> = [];
        let figurePage: number | undefined;
        let text = "";
        for (let number = 1; number <= pdf.numPages && text.length <= mostChars; number++) {
          signal.throwIfAborted();
          const page: Page = await pdf.getPage(number);
          const { items } = await page.getTextContent();
          const words = items
            .map((item) => ("str" in item ? item.str + (item.hasEOL ? "\n" : "") : ""))
            .join("");
          // What was typed into a form is kept apart from the page's text.
          const fields = (await page.getAnnotations()).flatMap(({ fieldName, fieldValue }) =>
            fieldName && fieldValue?.length ? [`\n${fieldName}: ${fieldValue}`] : [],
          );
          text += `${number > 1 ? "\n\n" : ""}[Page ${number} of ${pdf.numPages}]\n${words}${fields.join("")}`;
          const isText = words.trim().length >= fewChars;
          // Reading how a page is drawn is slow, and one figure is enough to warn of.
          if (isText && figurePage !== undefined) continue;
          const { fnArray } = await page.getOperatorList();
          const hasPicture = fnArray.some((operator) => pictures.has(operator));
          const isDrawn = words.trim() === "" && fnArray.length > fewStrokes;
          if (!isText && (isDrawn || hasPicture)) scans.push(number);
          else if (
            hasPicture ||
            fnArray.filter((operator) => operator === OPS.constructPath).length > fewShapes
          )
            figurePage ??= number;
        }
        return { text, scans, figurePage };
      } finally {
        await pdf.loadingTask.destroy();
      }
    },
    catch: explain,
  });
