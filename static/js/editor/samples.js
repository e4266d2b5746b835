// Sample values for the preview. Each is kept as text. One that has fields is the JSON of what they hold.

import { start } from "./backup.js";
import { clone, nameControls } from "./form.js";
import { inspect } from "./inspection.js";
import { withStorage } from "./storage.js";

const HINTS = { number: "A number", list: '["one", "two"]', object: '{"name": "value"}' };

const key = `imprint.samples.${start.person}.${start.entry}`;
const samples = new Map(withStorage((storage) => JSON.parse(storage[key])));
// The names whose sample is typed as JSON, although it could have fields.
const exact = new Set(withStorage((storage) => JSON.parse(storage[`${key}.exact`])));

// By name, a function that gives the sample as it would be typed into Try.
const shown = new Map();

export const sampleText = (name) => shown.get(name)?.() ?? "";
export const sampleFields = () => ({ samples: Object.fromEntries(samples), exact: [...exact] });

function keep(name, text) {
  samples.set(name, text);
  withStorage((storage) => {
    // Another tab may have given other samples meanwhile.
    storage[key] = JSON.stringify([...new Map(parse(storage[key])).set(name, text)]);
    const others = (parse(storage[`${key}.exact`]) ?? []).filter((each) => each !== name);
    storage[`${key}.exact`] = JSON.stringify(exact.has(name) ? [...others, name] : others);
  });
  inspect();
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const asText = (value) => (typeof value === "string" ? value : value == null ? "" : JSON.stringify(value));

/** Draws the fields of a value. Returns their element, and a function that reads what they hold. */
function draw(shape, value, label, changed) {
  const kind = shape.item ? "list" : shape.fields ? "object" : ["flag", "choice"].includes(shape.kind) ? shape.kind : "text";
  const element = clone(`sample-${kind}`);
  nameControls(element, label);
  return { element, read: CONTROLS[kind](element, shape, value, label, changed) };
}

const CONTROLS = {
  text(area, { kind = "text" }, value, label, changed) {
    area.value = asText(value);
    area.placeholder = HINTS[kind] ?? "";
    area.oninput = changed;
    return () => {
      // A value that came from JSON keeps its type until it is edited.
      if (value !== undefined && area.value === asText(value)) return value;
      return kind === "text" ? area.value : (parse(area.value) ?? area.value);
    };
  },
  flag(element, shape, value, label, changed) {
    const box = element.querySelector("input");
    box.checked = value === true;
    box.onchange = changed;
    return () => box.checked;
  },
  choice(select, { choices }, value, label, changed) {
    select.append(...choices.map((choice) => new Option(choice === null ? "Nothing" : asText(choice))));
    select.selectedIndex = value === null ? choices.indexOf(null) : Math.max(choices.indexOf(value), 0);
    select.onchange = changed;
    return () => choices[select.selectedIndex];
  },
  object(element, { fields }, value, label, changed) {
    const held = isObject(value) ? value : {};
    const readers = Object.entries(fields).map(([name, shape]) => {
      const field = draw(shape, Object.hasOwn(held, name) ? held[name] : undefined, `${name} of ${label}`, changed);
      element.append(Object.assign(document.createElement("span"), { textContent: name }), field.element);
      return [name, field.read];
    });
    // What the text does not read at the moment is kept, because it may be in the middle of an edit.
    return () => ({ ...held, ...Object.fromEntries(readers.map(([name, read]) => [name, read()])) });
  },
  list(element, { item }, value, label, changed) {
    const [list, adder] = element.children;
    let readers;
    const read = () => readers.map((each) => each());
    function drawItems(values) {
      list.replaceChildren();
      readers = values.map((each, index) => {
        const name = `item ${index + 1} of ${label}`;
        const row = list.appendChild(clone("sample-item"));
        nameControls(row, name);
        row.lastElementChild.onclick = () => {
          drawItems(read().toSpliced(index, 1));
          adder.focus();
          changed();
        };
        const field = draw(item, each, name, changed);
        row.prepend(field.element);
        return field.read;
      });
    }
    adder.onclick = () => {
      drawItems([...read(), undefined]);
      list.lastElementChild.querySelector("textarea, input, select, button").focus();
      changed();
    };
    drawItems(Array.isArray(value) ? value : value === null ? [] : [undefined]);
    return read;
  },
};

/** Fills `place` with the control for a variable's sample. Until one is given, fields show the default. */
export function drawSample(place, variable) {
  const { name, origin, shape, hasFields } = variable;
  const redraw = () => {
    drawSample(place, variable);
    place.querySelector("textarea, input, select, button").focus();
  };
  let read;
  if (hasFields && !exact.has(name)) {
    const value = samples.get(name) ? parse(samples.get(name)) : variable.default;
    const field = draw(shape, value, name, () => keep(name, JSON.stringify(read())));
    place.replaceChildren(field.element);
    read = field.read;
    shown.set(name, () => (samples.get(name) || !("default" in variable) ? asText(read()) : ""));
  } else {
    const area = clone("sample-text");
    place.replaceChildren(area);
    nameControls(place, name);
    area.value = samples.get(name) ?? "";
    area.placeholder = origin === "placeholder" ? '[{"role": "user", "content": "Hi"}]' : (HINTS[shape.kind] ?? "Sample value");
    area.classList.toggle("mono", hasFields);
    area.oninput = () => keep(name, area.value);
    shown.set(name, () => area.value);
  }
  if (!shape.item && !shape.fields && !(hasFields && exact.has(name))) return;
  const ways = place.appendChild(clone("sample-ways"));
  const [other, clear] = ways.children;
  other.textContent = read ? "Edit as JSON" : "Use fields";
  other.onclick = () => {
    exact[read ? "add" : "delete"](name);
    keep(name, read ? JSON.stringify(read(), null, 2) : samples.get(name));
    redraw();
  };
  clear.onclick = () => {
    exact.delete(name);
    keep(name, "");
    redraw();
  };
}
