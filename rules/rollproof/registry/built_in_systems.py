"""The built-in rule systems."""

from rollproof.dice.system import DICE_NOTATION
from rollproof.games.play_energy_mind.system import PLAY_ENERGY_MIND
from rollproof.games.power_die.system import POWER_DIE
from rollproof.games.sheets.system import SHEETS
from rollproof.games.supplies.system import SUPPLIES
from rollproof.games.usage_dice.system import USAGE_DICE

SYSTEMS = (POWER_DIE, USAGE_DICE, PLAY_ENERGY_MIND, SUPPLIES, DICE_NOTATION, SHEETS)
