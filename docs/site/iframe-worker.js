// A page that is opened as a file may start no Worker, so the theme's search runs in a frame.
// The theme takes this file, by its name, in place of one that it would fetch from the internet.
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    constructor(url) {
      super();
      const frame = Object.assign(document.createElement("iframe"), { hidden: true });
      const inner = document.body.appendChild(frame).contentWindow;
      inner.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
      const script = Object.assign(inner.document.createElement("script"), { src: url });
      const loaded = new Promise((resolve) => script.addEventListener("load", resolve));
      inner.document.head.append(script);
      this.postMessage = (data) =>
        loaded.then(() => inner.dispatchEvent(new MessageEvent("message", { data })));
    }
  };
}
