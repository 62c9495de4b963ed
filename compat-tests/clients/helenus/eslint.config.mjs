import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    files: ["scenario.js"],
    // The syntax that Node.js 6 knows.
    languageOptions: { ecmaVersion: 2015, sourceType: "commonjs", globals: globals.node },
  },
];
