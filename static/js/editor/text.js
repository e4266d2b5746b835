// A box of text. It parses nothing: the server says where tags and faults are.

import {
  Decoration,
  EditorState,
  EditorView,
  StateEffect,
  StateField,
  highlightSpecialChars,
  history,
  historyKeymap,
  insertNewline,
  keymap,
  lineNumbers,
  placeholder,
  search,
  searchKeymap,
  standardKeymap,
} from "../../vendor/codemirror.js";

const setMarks = StateEffect.define();

const marks = StateField.define({
  create: () => Decoration.none,
  update: (current, { changes, effects }) => effects.find((each) => each.is(setMarks))?.value ?? current.map(changes),
  provide: (field) => EditorView.decorations.from(field),
});

export function createText(element, text, onChange) {
  const { placeholder: hint } = element.dataset;
  const isShort = element.matches(".line-box");
  const isOneLine = "oneLine" in element.dataset;
  const isJson = Boolean(element.closest("[data-box]"));
  const enter = isOneLine ? () => true : insertNewline;
  return new EditorView({
    parent: element,
    root: document,
    doc: text,
    extensions: [
      // A carriage return stays a character, so that an edit changes no other line's ending.
      EditorState.lineSeparator.of("\n"),
      EditorView.clipboardInputFilter.of((pasted) => (isOneLine ? pasted.replace(/[\r\n]/g, "") : pasted.replaceAll("\r\n", "\n"))),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of(() => ({
        "aria-label": element.dataset.label ?? "",
        spellcheck: String(!isJson && !isShort),
        tabindex: "0",
      })),
      EditorView.updateListener.of((update) => update.docChanged && onChange(update.state.doc.toString())),
      keymap.of([...(isJson ? [] : [{ key: "Enter", run: enter, shift: enter }]), ...standardKeymap, ...historyKeymap, ...searchKeymap]),
      highlightSpecialChars(),
      history(),
      search({ top: true }),
      marks,
      hint ? placeholder(hint) : [],
      isJson || "numbered" in element.dataset ? lineNumbers() : [],
    ],
  });
}

export const textIn = (element) => EditorView.findFromDOM(element);

/** `found` holds the tags. Each of `faults` is shown at the end of its line. */
export function markText(view, found, faults) {
  const { doc } = view.state;
  const ranges = found.map(([from, to, kind]) => Decoration.mark({ class: kind }).range(from, to));
  for (const [line, [{ message }]] of Map.groupBy(faults, (fault) => Math.min(fault.line, doc.lines))) {
    const attributes = { class: "faulty", "data-fault": `This line ${message}.` };
    ranges.push(Decoration.line({ attributes }).range(doc.line(line).from));
  }
  view.dispatch({ effects: setMarks.of(Decoration.set(ranges, true)) });
}

/** What is written within a tag would break it, so a cursor steps out of one and a selection takes it in. */
export function keepTagsWhole(view) {
  const { from, to, empty } = view.state.selection.main;
  let [anchor, head] = [from, to];
  view.state.field(marks).between(from, to, (start, end) => {
    if (start < from && from < end) anchor = empty ? end : start;
    if (start < to && to < end) head = end;
  });
  view.dispatch({ selection: { anchor, head } });
}

/** Gives `view` the selection that `old` had in a text with the same lines, some of them rewritten. */
export function copySelection(old, view) {
  const { doc } = view.state;
  const [anchor, head] = ["anchor", "head"].map((end) => {
    const at = old.selection.main[end];
    const was = old.doc.lineAt(at);
    const line = doc.line(Math.min(was.number, doc.lines));
    const rest = was.text.slice(at - was.from);
    return at > was.from && line.text.endsWith(rest) ? line.to - rest.length : Math.min(line.from + at - was.from, line.to);
  });
  view.dispatch({ selection: { anchor, head } });
}

export const selectedText = ({ state }) => state.sliceDoc(state.selection.main.from, state.selection.main.to);

/** Replaces the selection. `chosen` is left selected, so that typing replaces it. */
export function insertText(view, before, chosen = "", after = "") {
  const { from, to } = view.state.selection.main;
  const anchor = from + before.length;
  const changes = { from, to, insert: before + chosen + after };
  view.dispatch({ changes, selection: { anchor, head: anchor + chosen.length }, scrollIntoView: true });
  view.focus();
}

export function setText(view, insert) {
  view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert } });
}
