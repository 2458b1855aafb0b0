// Reads [notation, faces] pairs as JSON, and writes what rpg-dice-roller makes of each.
import { json } from "node:stream/consumers";

import { DiceRoll, NumberGenerator } from "@dice-roller/rpg-dice-roller";

const results = (await json(process.stdin)).map(([notation, faces]) => {
  NumberGenerator.generator.integer = () => faces.shift();
  try {
    return { total: new DiceRoll(notation).total, facesLeft: faces.length };
  } catch (error) {
    return { error: error.message };
  }
});
console.log(JSON.stringify(results));
