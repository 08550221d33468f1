const cards = [...document.querySelectorAll("article")];
const form = document.querySelector("#filters");

function filter() {
  const { text, ...choices } = Object.fromEntries(new FormData(form));
  const words = text.toLowerCase().split(/\s+/);
  for (const card of cards) {
    const said = [...card.querySelectorAll(".instruction, small")]
      .map((line) => line.textContent.toLowerCase())
      .join(" ");
    card.hidden = !(
      words.every((word) => said.includes(word)) &&
      Object.entries(choices).every(([key, name]) => !name || card.dataset[key] === name)
    );
  }
  const shown = cards.filter((card) => !card.hidden).length;
  form.querySelector("output").value = `${shown} of ${cards.length} shown`;
}

if (form) {
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("pageshow", filter);
}

// A small edit is easiest to see when the two pictures alternate in one place.
for (const card of cards) {
  const [image, second] = card.querySelectorAll("img");
  let hidden = second && { src: second.src, alt: second.alt };
  image.addEventListener("click", () => {
    const shown = { src: image.src, alt: image.alt };
    Object.assign(image, hidden);
    image.nextElementSibling.textContent = image.alt;
    hidden = shown;
  });
}
