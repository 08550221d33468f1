"""What tellers write: their small talk, their words for each piece, and their use of "right"."""

import re
from functools import cache

from shards.instructions import swap_sides

_SMALL_WORDS = """
a adjustments again all alright am and any are awesome be begin bye can changes chance check
checking cool corrections day do done everything fine finished for go going good got great have
hello here hey hi how howdy i if is it job know last let lets ll look looks lol m may me morning
much my need nice no nope now np oh ok okay one oops peak peek peep perfect please re ready s see
send should so sorry start submit sure take thank thanks that thats then there thing this thx to ty
u us use very wait we welcome well when will work ya yay yeah yep yes you your yup
"""
SMALL_TALK = frozenset(_SMALL_WORDS.split())
"""A clause made of these words alone says nothing about the picture."""

SYNONYMS = {
    "helicopter": "copter|heli|chopper",
    "hot air balloon": "balloon",
    "lightning cloud": "lightning|lighting|thunder|thundercloud|storm|bolt|cloud",
    "rain cloud": "rain|raining|rainy|raincloud|cloud",
    "rocket": "rocketship|spaceship|shuttle",
    "plane": "airplane|jet",
    "bee": "bumblebee",
    "sandbox": "sand",
    "grill": "bbq|barbecue",
    "swing": "swingset",
    "table": "bench",
    "pine tree": "pine|fir|tree",
    "oak tree": "oak|bushy|tree",
    "apple tree": "apple|tree",
    "boy": "mike|dude|guy|kids|children",
    "girl": "jenny|kids|children",
    "baseball cap": "cap|hat",
    "chef hat": "chef|hat",
    "pirate hat": "pirate|hat",
    "winter hat": "beanie|hat",
    "propeller hat": "beanie|spinner|hat",
    "witch hat": "witch|wizard|hat",
    "viking hat": "viking|hat",
    "purple glasses": "glasses|sunglasses",
    "sunglasses": "glasses|shades",
    "hot dog": "hotdog",
    "burger": "hamburger",
    "soda": "cup|drink",
    "baseball": "ball",
    "bucket": "pail",
    "beach ball": "beachball|ball",
    "basketball": "ball",
    "soccer ball": "soccer|ball",
    "tennis ball": "ball",
    "football": "rugby",
    "glove": "mitt",
    "racket": "racquet",
    "fire": "campfire|bonfire",
}

# A full stop between digits is a decimal point.
_CLAUSE = re.compile(r"(?:[^.,;!?]|(?<=\d)\.(?=\d))+[.,;!?]?")
_GREETING = re.compile(r"^(?:(?:hi|hello|hey|ok|okay|alright|thanks|ready)\b\s*)+", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")

_PREPOSITIONS = (
    "next|on|onto|below|above|at|under|underneath|beneath|behind|in|inside|by|beside|where|there"
    "|over|between|near|before|after|up|against|around|about|across|along|off|to|smack"
)
_SIDE_CUES = (
    "facing|faces|face|faced|looking|looks|pointing|points|the|on|to|top|upper|lower|bottom|far"
    "|middle|center|his|her|its|your|our|from|towards?|mid"
)
_RIGHT = re.compile(
    rf"(?P<side>\b(?:{_SIDE_CUES}) right\b)"
    rf"|(?P<directly>(?:^|\b(?:is|are|be|sits|starts|and) |[.,] )right(?= (?:{_PREPOSITIONS})\b))"
    rf"|(?P<unclear>\bright (?:{_PREPOSITIONS})\b)"
    r"|\w*(?:left|right)\w*",
    re.IGNORECASE,
)
_UNMIRRORABLE = re.compile(
    r"\b(?:(?:is|are|s|re|all|about|looks?|not|it) right(?! (?:of|side|facing|hand|\w+ing)\b)"
    rf"(?! (?:{_PREPOSITIONS})\b)"
    r"|right (?:size|place|spot|way|position|direction|one|now|away|angle)"
    r"|(?:nothing|things?|items?|have) left"
    r"|l|r|rt|lt|righ|rigth|rite|lef|lft|east|west|clock|(?:left|right)(?!most|wards?|hand|ish)\w+"
    r"|(?!al|b|up)\w+(?:left|right))\b",
    re.IGNORECASE,
)


def clauses(text: str) -> list[str]:
    """List the clauses of a message that are not small talk, each with its closing mark."""
    trimmed = (_GREETING.sub("", clause.strip()) for clause in _CLAUSE.findall(text))
    return [part for part in trimmed if not SMALL_TALK.issuperset(_WORD.findall(part.lower()))]


def sentence(parts: list[str]) -> str:
    return " ".join(parts).rstrip(" ,;")


@cache
def words_for(name: str) -> frozenset[str]:
    return frozenset([name, *SYNONYMS.get(name, name).split("|")])


def mentions(clause: str, words: frozenset[str]) -> bool:
    padded = f" {' '.join(_WORD.findall(clause.lower()))} ".replace("hot dog", "hotdog")
    return any(f" {word} " in padded for word in words)


def mirrored(text: str) -> str | None:
    """Mirror a text, or return None if a word in it may or may not name a side."""
    if _UNMIRRORABLE.search(text) or any(match["unclear"] for match in _RIGHT.finditer(text)):
        return None
    return _RIGHT.sub(lambda match: match["directly"] or swap_sides(match[0]), text)
