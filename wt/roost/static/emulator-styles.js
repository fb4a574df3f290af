// xterm.js writes <style> elements and style attributes, and the content policy forbids both, as markup could
// carry them. Import this first: it reroutes them through the CSS object model, which only a script can reach.

class AdoptedStyle extends HTMLElement {
  #sheet = new CSSStyleSheet();

  set textContent(css) {
    this.#sheet.replaceSync(css);
  }

  connectedCallback() {
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, this.#sheet];
  }

  disconnectedCallback() {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => sheet !== this.#sheet);
  }
}
customElements.define("adopted-style", AdoptedStyle);

const createElement = document.createElement.bind(document);
document.createElement = (tag) => createElement(tag === "style" ? "adopted-style" : tag);

HTMLSpanElement.prototype.setAttribute = function (name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};
