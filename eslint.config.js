"use strict";
const globals = require("globals");

const recommended = require("@eslint/js").configs.recommended;
const strict = { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" };

module.exports = [
  recommended,
  { rules: { ...strict, "max-len": ["error", 120] } },
  { files: ["merge/**/*.js"], languageOptions: { globals: globals.browser } },
  { ignores: ["merge/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
