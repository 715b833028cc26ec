// Small helpers for the page's elements. Text only ever goes in as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export const note = (text) => Object.assign(element("span", text), { className: "note" });

// One that looks like a link.
export function button(onClick, ...children) {
  const made = Object.assign(element("button", ...children), {
    type: "button",
    className: "plain",
  });
  made.addEventListener("click", onClick);
  return made;
}

// However often the result is called, `draw` runs once for the next frame.
export function oncePerFrame(draw) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
}
