// A box of text. It parses nothing: the server says where variables and includes are.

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
  const { placeholder: hint, numbered } = element.dataset;
  const isJson = Boolean(element.closest("[data-box]"));
  return new EditorView({
    parent: element,
    root: document,
    doc: text,
    extensions: [
      // A carriage return stays a character, so that an edit changes no other line's ending.
      EditorState.lineSeparator.of("\n"),
      EditorView.clipboardInputFilter.of((pasted) => pasted.replaceAll("\r\n", "\n")),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of(() => ({
        "aria-label": element.dataset.label ?? "",
        spellcheck: String(!isJson),
        tabindex: "0",
      })),
      EditorView.updateListener.of((update) => update.docChanged && onChange(update.state.doc.toString())),
      keymap.of([...(isJson ? [] : [{ key: "Enter", run: insertNewline }]), ...standardKeymap, ...historyKeymap, ...searchKeymap]),
      highlightSpecialChars(),
      history(),
      search({ top: true }),
      marks,
      hint ? placeholder(hint) : [],
      isJson || numbered !== undefined ? lineNumbers() : [],
    ],
  });
}

export const textIn = (element) => EditorView.findFromDOM(element);

export function markText(view, found) {
  const ranges = found.map(([from, to, kind]) => Decoration.mark({ class: kind }).range(from, to));
  view.dispatch({ effects: setMarks.of(Decoration.set(ranges)) });
}

export function insertText(view, text) {
  view.dispatch(view.state.replaceSelection(text));
  view.focus();
}
