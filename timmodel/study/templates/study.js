const $ = (selector) => document.querySelector(selector);
const study = JSON.parse($("#study").textContent);
const choices = [...document.querySelectorAll(".choice")];
// Realism comes first, so that it is judged without the instruction and the target.
const QUESTIONS = ["realism", "match"];
const CURRENT = `study ${study.id}`;

let rater = null;

function load(name) {
  return name && JSON.parse(localStorage.getItem(`${CURRENT} ${name}`));
}

function shuffled(items) {
  return items
    .map((item) => [Math.random(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);
}

// Each rater gets an order of their own, and sides of their own.
function newRater(name) {
  const order = shuffled(Object.keys(study.comparisons))
    .slice(0, study.perRater ?? undefined)
    .map((label) => [label, shuffled(study.comparisons[label].pictures)]);
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  return { id, name, order, step: 0, votes: {} };
}

function current() {
  const [label, sides] = rater.order[Math.floor(rater.step / QUESTIONS.length)] ?? [];
  return { label, sides, question: QUESTIONS[rater.step % QUESTIONS.length] };
}

function figure([title, name]) {
  const element = document.createElement("figure");
  element.append(
    Object.assign(new Image(), { src: `pictures/${name}.png`, alt: "" }),
    Object.assign(document.createElement("figcaption"), { textContent: title }),
  );
  return element;
}

function show() {
  const { label, sides, question } = rater ? current() : {};
  $("#welcome").hidden = Boolean(rater);
  $("footer").hidden = !rater;
  $("#trial").hidden = !label;
  $("#done").hidden = !rater || Boolean(label);
  if (!rater) return;
  const steps = rater.order.length * QUESTIONS.length;
  Object.assign($("progress"), { max: steps, value: rater.step });
  $("output").value = `${rater.name}: ${rater.step} of ${steps} answered`;
  $("#back").disabled = !rater.step;
  if (!label) return;
  for (const part of document.querySelectorAll("[data-question]")) {
    part.hidden = part.dataset.question !== question;
  }
  $("#caption").textContent = study.comparisons[label].caption;
  $("#context").replaceChildren(...study.comparisons[label].context.map(figure));
  sides.forEach((name, side) => {
    choices[side].value = name;
    choices[side].querySelector("img").src = `pictures/${name}.png`;
  });
  for (const choice of choices) {
    choice.ariaPressed = rater.votes[label]?.[question] === choice.value;
  }
}

function move(steps) {
  rater.step += steps;
  localStorage.setItem(`${CURRENT} ${rater.name}`, JSON.stringify(rater));
  show();
}

function vote(choice) {
  const { label, question } = current();
  (rater.votes[label] ??= {})[question] = choice.value;
  choice.blur();
  move(1);
}

function resume(name) {
  rater = load(name);
  show();
}

$("#welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  const name = event.target.rater.value.trim();
  rater = load(name) ?? newRater(name);
  localStorage.setItem(CURRENT, name);
  move(0);
});
for (const choice of choices) {
  // The second click of a double click would answer a question that the rater has not seen.
  choice.addEventListener("click", (event) => event.detail < 2 && vote(choice));
}
addEventListener("keydown", (event) => {
  const plain = !(event.repeat || event.ctrlKey || event.altKey || event.metaKey);
  if (plain && !$("#trial").hidden && choices[event.key - 1]) vote(choices[event.key - 1]);
});
$("#back").addEventListener("click", () => move(-1));
$("#leave").addEventListener("click", () => {
  localStorage.removeItem(CURRENT);
  rater = null;
  $("#welcome").reset();
  show();
});
$("#download").addEventListener("click", () => {
  const { id, name, votes } = rater;
  const answers = { format_version: study.version, study: study.id, rater: id, name, saved: Date.now(), votes };
  const href = URL.createObjectURL(new Blob([JSON.stringify(answers)], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: `answers-${id}.json` }).click();
});

// In Chromium, a local file that touches localStorage (or listens to it) while it is still opening
// can get one that is empty and saves nothing. Any reply from the browser means that it has opened.
Promise.allSettled([navigator.storage?.persisted()]).then(() => {
  // A second tab must not write its older answers over this one's.
  addEventListener("storage", () => resume(rater?.name));
  resume(localStorage.getItem(CURRENT));
});
