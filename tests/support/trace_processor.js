// Passes stdin to the WebAssembly build of Perfetto's trace processor, and its answers to stdout.
// Both are its RPC stream. The argument is the folder of Perfetto's web UI.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const uiFile = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));

// The engine expects to be a web worker, which fetches its module and is then handed a port.
class LocalRequest {
  open(_method, url) {
    this.response = uiFile(url);
  }
  send() {}
}
const worker = vm.createContext({
  XMLHttpRequest: LocalRequest,
  TextDecoder,
  clearTimeout,
  console: new console.Console(process.stderr),
  crypto: globalThis.crypto ?? require("node:crypto").webcrypto,
  importScripts: () => {},
  location: { href: "local/" },
  performance,
  setTimeout,
});
vm.runInContext("var self = this;", worker);
vm.runInContext(uiFile("engine_bundle.js").toString(), worker);

setTimeout(() => {
  const port = { postMessage: (answer) => process.stdout.write(Buffer.from(answer)) };
  worker.onmessage({ data: port });
  port.onmessage({ data: vm.runInContext("Uint8Array", worker).from(fs.readFileSync(0)) });
});
