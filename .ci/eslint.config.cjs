// For the small Node programs that tests run.
module.exports = [
  require("@eslint/js").configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals: require("globals").node } },
];
