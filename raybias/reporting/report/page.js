"use strict";
const PAGE = 5;
const GRADES = ["wrong", "partly", "right"];

// Text reaches the page only through `append`, which never reads it as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const ERRORS = { same_document: "another fact of this document", other_document: "a fact of another document" };

function answerOf(question, trial) {
  const [text, grade, error] = question.answers[question.given[trial]];
  return { text: text === null ? "(not asked)" : text || "(no answer)", grade: GRADES[grade], error: ERRORS[error] };
}

function side(entry, questions, trial) {
  const text = element("p", "");
  entry.sentences.forEach((sentence, number) => {
    const asked = entry.questions.filter((question) => question.position === number + 1);
    const grades = [...new Set(asked.map((question) => answerOf(question, trial).grade))];
    text.append(element("span", grades.length > 1 ? "partly" : grades[0] || "", sentence), " ");
  });
  const list = element("ul", "");
  for (const question of questions) {
    const answer = answerOf(question, trial);
    const place = question.position ? `Sentence ${question.position}` : "No sentence";
    const why = answer.error ? `${answer.error}; ` : "";
    const gold = answer.grade === "right" ? "" : ` (${why}should be: ${question.gold || "no answer"})`;
    list.append(element("li", "", `${place}: ${question.text} `, element("span", answer.grade, answer.text), gold));
  }
  return element("div", "", text, list);
}

for (const viewer of document.querySelectorAll(".viewer")) {
  const data = JSON.parse(viewer.querySelector("script").textContent);
  const control = (name) => viewer.querySelector(`[name=${name}]`);
  let first = 0;

  // The questions of a document that pass every filter.
  function matching(entry, trials) {
    const holds = (...texts) => texts.join(" ").toLowerCase().includes(control("find").value.toLowerCase());
    const inDocument = holds(entry.title, ...entry.sentences);
    return entry.questions.filter((question) => {
      const [left, right] = trials.map((trial) => answerOf(question, trial));
      const wrong = [left.grade !== "right", right.grade !== "right"];
      return (
        (inDocument || holds(question.text, question.gold, left.text, right.text)) &&
        ["any", question.group].includes(control("position").value) &&
        [true, wrong[0], wrong[1], wrong[0] && wrong[1]][control("wrong").selectedIndex] &&
        (!control("differing").checked || left.grade !== right.grade)
      );
    });
  }

  function draw() {
    const trials = [control("left").selectedIndex, control("right").selectedIndex];
    const found = data.documents.map((entry) => [entry, matching(entry, trials)]).filter(([, own]) => own.length);
    if (first >= found.length) first = 0;
    const shown = found.slice(first, first + PAGE);
    viewer.querySelector(".documents").replaceChildren(
      ...shown.flatMap(([entry, questions]) => [
        element("h3", "", entry.title),
        element("div", "pair", ...trials.map((trial) => side(entry, questions, trial))),
      ]),
    );
    viewer.querySelector("[role=status]").textContent = shown.length
      ? `${first + 1} to ${first + shown.length} of ${found.length}`
      : "No document matches.";
    control("previous").disabled = first === 0;
    control("next").disabled = first + PAGE >= found.length;
  }

  control("position").append(...data.groups.map((group) => new Option(group)));
  for (const name of ["left", "right"]) {
    control(name).append(...data.trials.map((label) => new Option(label)));
    control(name).selectedIndex = data[name];
  }
  for (const [name, move] of [["previous", -PAGE], ["next", PAGE]]) {
    control(name).addEventListener("click", () => {
      first += move;
      draw();
    });
  }
  viewer.addEventListener("input", (event) => {
    if (!["left", "right"].includes(event.target.name)) first = 0;
    draw();
  });
  // After Back, the browser puts the user's choices into the controls once this script has run, and sends no event.
  addEventListener("pageshow", () => setTimeout(draw));
  draw();
}
