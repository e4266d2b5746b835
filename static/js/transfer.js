// Sends what was chosen or dropped, with each file's path inside its folder.
const form = document.getElementById("upload");
const drop = form.querySelector("[data-drop]");
const status = form.querySelector("[data-status]");
const fault = form.querySelector("[data-fault]");
const filesInput = document.getElementById("files");
const invitation = status.textContent;
// What a file costs in the request besides its bytes.
const BYTES_A_FILE = 700;

const hidden = (path) => path.split("/").some((part) => part.startsWith("."));

function addField(name, value) {
  form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value, className: "added" }));
}

function refuse(message) {
  fault.textContent = message;
  fault.hidden = false;
}

function send(found, folder = "") {
  const kept = found.filter(({ path }) => !hidden(path));
  const bytes = kept.reduce((sum, { file }) => sum + file.size + BYTES_A_FILE, 0);
  const { mostBytes, mostFiles } = form.dataset;
  if (!kept.length) return refuse("There are no files to import.");
  if (bytes > mostBytes || kept.length > mostFiles) {
    return refuse(`This page takes ${mostBytes / 2 ** 20} MiB and ${mostFiles} files at most. For more, use the import command.`);
  }
  const transfer = new DataTransfer();
  for (const field of form.querySelectorAll(".added")) field.remove();
  for (const { file, path } of kept) {
    transfer.items.add(file);
    addField("paths", path);
  }
  addField("folder", folder);
  filesInput.files = transfer.files;
  fault.hidden = true;
  status.textContent = kept.length === 1 ? `Reading ${kept[0].path}…` : `Reading ${kept.length} files…`;
  form.submit();
}

async function filesIn(entry, path) {
  if (entry.isFile) return [{ file: await new Promise((done, fail) => entry.file(done, fail)), path }];
  const reader = entry.createReader();
  const found = [];
  for (let part; (part = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) {
    for (const child of part.filter(({ name }) => !hidden(name))) {
      found.push(...(await filesIn(child, path ? `${path}/${child.name}` : child.name)));
    }
  }
  return found;
}

for (const button of form.querySelectorAll("[data-pick]")) {
  button.addEventListener("click", () => {
    const input = document.getElementById(button.dataset.pick);
    // Choosing the same file again, once it is put right, must count as a change.
    input.value = "";
    input.click();
  });
}

filesInput.addEventListener("change", () => send([...filesInput.files].map((file) => ({ file, path: file.name }))));

document.getElementById("folder").addEventListener("change", ({ target: { files } }) => {
  const found = [...files].map((file) => ({ file, path: file.webkitRelativePath.replace(/^[^/]*\//, "") }));
  send(found, files[0]?.webkitRelativePath.split("/")[0]);
});

drop.addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
drop.addEventListener("dragleave", () => drop.classList.remove("over"));
drop.addEventListener("drop", async (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.length) return send([...event.dataTransfer.files].map((file) => ({ file, path: file.name })));
  const folder = entries.length === 1 && entries[0].isDirectory ? entries[0].name : "";
  try {
    send((await Promise.all(entries.map((entry) => filesIn(entry, folder ? "" : entry.name)))).flat(), folder);
  } catch (error) {
    refuse(`A file cannot be read: ${error.message}`);
  }
});

const fetchButton = document.querySelector("[data-busy] button");
const fetchLabel = fetchButton?.textContent;
fetchButton?.form.addEventListener("submit", () => Object.assign(fetchButton, { disabled: true, textContent: "Fetching…" }));

// The back button may bring the page back as it was left.
addEventListener("pageshow", () => {
  status.textContent = invitation;
  if (fetchButton) Object.assign(fetchButton, { disabled: false, textContent: fetchLabel });
});
