// The submissions table: the checkbox in the header selects or clears every row.
const selectAllCheckbox = document.getElementById("select-all");

selectAllCheckbox.addEventListener("change", () => {
  for (const checkbox of document.getElementsByName("submission_ids")) {
    checkbox.checked = selectAllCheckbox.checked;
  }
});
