// The question editor: displays only the fields that apply to each question's kind, and adds rows for options.
const maxOptionCount = Number(document.getElementById("questions").dataset.maxOptions);

function updateFieldVisibility(editor, kind) {
  for (const field of editor.querySelectorAll("[data-kind]")) field.hidden = field.dataset.kind !== kind;
}

function appendOptionRow(tableBody) {
  const index = tableBody.rows.length;
  const row = tableBody.rows[0].cloneNode(true);
  for (const input of row.querySelectorAll("input")) {
    input.name = input.name.replace("option_0", `option_${index}`);
    input.id = `id_${input.name}`;
    input.ariaLabel = input.ariaLabel.replace(/\d+$/, index + 1);
    input.value = "";
  }
  tableBody.append(row);
  row.querySelector("input").focus();
}

for (const editor of document.querySelectorAll(".question-editor")) {
  const kindSelect = editor.querySelector("select");
  kindSelect.onchange = () => updateFieldVisibility(editor, kindSelect.value);
  updateFieldVisibility(editor, kindSelect.value);

  const tableBody = editor.querySelector("tbody");
  const addButton = editor.querySelector(".add-option");
  const updateAddButton = () => (addButton.disabled = tableBody.rows.length >= maxOptionCount);
  addButton.onclick = () => {
    appendOptionRow(tableBody);
    updateAddButton();
  };
  updateAddButton();
}
