import { convertFileListToFileUIParts } from "ai";
import { type ReactNode, type Ref, useRef, useState } from "react";
import type { Part } from "./api.js";
import type { Draft } from "./drafts.js";

export const partsOf = ({ text, files }: Draft): Part[] => [
  ...(text.trim() ? [{ type: "text", text } as const] : []),
  ...files,
];

/** A file is a `file` part on its way to the server, and a `data-attachment` part in a chat that was loaded from it. */
export const fileNameOf = (part: Part) =>
  part.type === "file"
    ? (part.filename ?? "file")
    : part.type === "data-attachment"
      ? part.data.fileName
      : undefined;

/** Enter sends, and Shift+Enter begins a new line. */
export function Composer({
  label,
  action,
  draft,
  disabled,
  onChange,
  onSubmit,
  onCancel,
  ref,
  children,
}: {
  label: string;
  action: string;
  draft: Draft;
  disabled: boolean;
  onChange: (change: (draft: Draft) => Draft) => void;
  onSubmit: () => void;
  onCancel?: () => void;
  ref: Ref<HTMLTextAreaElement>;
  children?: ReactNode;
}) {
  const picker = useRef<HTMLInputElement>(null);
  const [reading, setReading] = useState<"busy" | "failed">();
  const canSubmit = !disabled && reading !== "busy" && partsOf(draft).length > 0;

  async function attach(list: FileList | null) {
    setReading("busy");
    try {
      const added = await convertFileListToFileUIParts(list ?? undefined);
      onChange((now) => ({ ...now, files: [...now.files, ...added] }));
      setReading(undefined);
    } catch {
      setReading("failed");
    }
  }

  return (
    <form
      className="composer"
      onSubmit={(event) => {
        event.preventDefault();
        if (canSubmit) onSubmit();
      }}
    >
      <textarea
        ref={ref}
        aria-label={label}
        rows={1}
        value={draft.text}
        placeholder="Where is my order? Refund order 2."
        onChange={({ target: { value } }) => onChange((now) => ({ ...now, text: value }))}
        onKeyDown={(event) => {
          // While a word is being composed, as in Japanese, these keys belong to the input method.
          if (event.nativeEvent.isComposing) return;
          if (event.key === "Escape") onCancel?.();
          if (event.key !== "Enter" || event.shiftKey) return;
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }}
      />
      {reading === "failed" && (
        <p className="problem" role="alert">
          That file could not be read.
        </p>
      )}
      <div className="row">
        <button type="button" onClick={() => picker.current?.click()}>
          Attach
        </button>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={async ({ target }) => {
            await attach(target.files);
            target.value = "";
          }}
        />
        {draft.files.map((file, at) => (
          <button
            // biome-ignore lint/suspicious/noArrayIndexKey: two files can have the same name.
            key={at}
            type="button"
            className="file"
            aria-label={`Remove ${fileNameOf(file)}`}
            onClick={() => onChange((now) => ({ ...now, files: now.files.filter((one) => one !== file) }))}
          >
            {fileNameOf(file)} ×
          </button>
        ))}
        <span className="gap" />
        {children}
        {onCancel && (
          <button type="button" onClick={onCancel}>
            Cancel
          </button>
        )}
        <button type="submit" className="primary" disabled={!canSubmit}>
          {action}
        </button>
      </div>
    </form>
  );
}
