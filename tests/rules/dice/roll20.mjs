// Reads [notation, faces] pairs as JSON, and writes what dice-roller-parser makes of each.
import { json } from "node:stream/consumers";

import parser from "dice-roller-parser";

const results = (await json(process.stdin)).map(([notation, faces]) => {
  const roller = new parser.DiceRoller(() => 0);
  const roll = roller.generateDiceRoll.bind(roller);
  roller.generateDiceRoll = (sides, order) => {
    roller.randFunction = () => (faces.shift() - 0.5) / sides;
    return roll(sides, order);
  };
  try {
    return { total: roller.rollValue(notation), facesLeft: faces.length };
  } catch (error) {
    return { error: error.message };
  }
});
console.log(JSON.stringify(results));
