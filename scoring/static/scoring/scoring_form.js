// Shows only the fields that the chosen model takes. The others are disabled, so that they are not submitted.
const fieldsByModel = JSON.parse(document.getElementById("fields-by-model").textContent);
const modelSelect = document.getElementById("id_model");
const optionalFieldNames = new Set(Object.values(fieldsByModel).flat());

function updateFields() {
  const visibleNames = fieldsByModel[modelSelect.value] ?? [];
  for (const name of optionalFieldNames) {
    const input = modelSelect.form.elements[name];
    input.disabled = !visibleNames.includes(name);
    input.closest(".fa-field").hidden = input.disabled;
  }
}

modelSelect.addEventListener("change", updateFields);
addEventListener("pageshow", updateFields);
updateFields();
