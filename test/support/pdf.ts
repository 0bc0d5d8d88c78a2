/** A PDF with a page for each entry: its lines of text, or a picture as a scan has. `figure` is drawn on each page of text. */
export function pdfOf(
  pages: ReadonlyArray<ReadonlyArray<string> | "scan">,
  figure?: "picture" | "chart" | "rule",
): Uint8Array {
  const scan = "q 500 0 0 700 50 50 cm BI /W 2 /H 2 /CS /G /BPC 8 /F /AHx ID 00ffff00> EI Q";
  const bars = (count: number) =>
    Array.from({ length: count }, (_, at) => `${50 + 10 * at} 50 5 ${at + 1} re f`).join(" ");
  const extra = figure ? { picture: scan, chart: bars(40), rule: bars(2) }[figure] : "";
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, at) => `${4 + 2 * at} 0 R`).join(" ")}] >>`,
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ...pages.flatMap((page, at) => {
      const drawing =
        page === "scan"
          ? scan
          : `BT /F 10 Tf 14 TL 50 750 Td ${page.map((line) => `(${line}) '`).join(" ")} ET ${extra}`;
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> /Contents ${5 + 2 * at} 0 R >>`,
        `<< /Length ${drawing.length} >>\nstream\n${drawing}\nendstream`,
      ];
    }),
  ];
  let file = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [at, object] of objects.entries()) {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${at + 1} 0 obj\n${object}\nendobj\n`;
  }
  const trailer = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R >>\nstartxref\n${file.length}\n%%EOF\n`;
  return new TextEncoder().encode(file + table + trailer);
}
