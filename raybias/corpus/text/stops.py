"""Decides which stops end a sentence, where a splitter's list of abbreviations is not enough to tell."""

from collections.abc import Iterator

import regex

_REACH = 80  # characters looked at on either side of a stop, which keeps the work linear
_IDEOGRAPHIC = "。\uff01\uff1f｡"
_CLOSING = r"\p{Pe}”\u2019"
_STOP = regex.compile(
    rf"(?P<ideographic>[{_IDEOGRAPHIC}][{_IDEOGRAPHIC}!?]*+)(?P<closing>[{_CLOSING}]*+)\s*+"
    r"|(?P<mark>\p{Sentence_Terminal}++(?: \.(?!\w))*+)"
    rf"(?P<closing>(?:[{_CLOSING}\p{{Pi}}\p{{Pf}}\"'*]|\s»(?!\w))*+)"
    r"(?:\[[^\[\]]{1,24}\](?::\d[\d\u2013-]*+)?)*+(?P<gap>\s*+)"  # a footnote's mark stays with its sentence
)
_OPENING = regex.compile(r"[\p{Ps}\p{Pi}\p{Pf}\"'¿¡*\s]*")
_WORK_TITLE = regex.compile(r"《[^《》]{1,60}》|〈[^〈〉]{1,60}〉|『[^『』。]{1,60}』")
_QUOTED_ON = regex.compile(
    r"(?<=』)[はがをのにもで]|と(?!ころ|ても|きど|にかく|もかく)|って|的|[^\W\d]{1,10}[说說问問道答喊叫]。"
)

# Words that are capitalised only at the start of a sentence.
_OPENER = regex.compile(
    r"(?:After|Although|As|Because|Both|But|During|Each|He|Her|His|However|If|In|It|Its|Many|Most|Our|She|Since|Some|Such"
    r"|That|The|Their|Then|There|These|They|This|Those|We|When|While|You"
    r"|Aber|Dabei|Danach|Dann|Das|Der|Die|Diese[mnrs]?|Dort|Eine?|Er|Es|Im|Sie|Wir),?\s"
)
_SPEAKER = regex.compile(
    r"(?!No(?:body| one)|(?:Every|Some)(?:one|body))(?:(?:Mrs?|Ms|Dr)\. )?(?:\p{Lu}[\w'\u2019-]* ){1,3}"
    r"(?:add|answer|ask|call|cri|demand|exclaim|inquir|mutter|repli|scream|shout|whisper|wonder|yell|sai|say)"
    r"(?:e?d|e?s)\b(?! nothing| that|[:,] ?[\"'“\u2018])"
)
_INTRODUCED = regex.compile(r"(?r)(?:asked|said|:),? [\"“][^\"“”]*")  # a quotation whose speaker came first


def _word(alternatives: str) -> regex.Pattern:
    """Matches, from the end backwards, text whose last word is one of these."""
    return regex.compile(rf"(?r)(?<![\w.'\u2019°])(?:{alternatives})")


_NEVER_LAST = _word(
    "Adm|Capt|Cmdr|Col|Cpl|Det|Dr|Fr|Gen|Gov|Hon|Insp|Lt|Maj|Mr|Mrs|Ms|Mt|Mx|Pres|Prof|Pvt|Rep|Rev|Sen|Sgt|Supt"
    r"|(?i:approx|cf|incl|excl|vs|viz|e\.g|i\.e|transl|a\.k\.a)|v|(?<=[,;] |\()lit"  # "literally", and not a fire
    r"|(?i:abzgl|allg|bspw|bzgl|bzw|ehem|einschl|entspr|evtl|exkl|ggfs?|ggü|inkl|insb|sog|stellv|vgl|zzgl)|ca"
    r"|(?i:z\. ?B|d\. ?h|u\. ?a|v\. ?a)|Abt|Dipl(?:\.-\w+)?|Fa|Fam|Frl|Gebr|Hrn?|Hrsg"
    r"|(?i:aprox|dvs|kungl|resp)|Av|Avda|Dra|Mlle|Mme|Profa|Sra|Srta|Ste|डॉ|प्रो"
)
_NEVER_LAST_IN_GERMAN = _word("(?i:betr|engl|frz|geb|gem|lat|max|mind?|mtl|tägl|tel)")
_BEFORE_A_NUMBER = _word(
    "(?i:abb|abs|apt|art|bd|ch|eq|est|ext|figs?|kap|max|min|nos?|nr|op|p|pag|pág|para|pp|pt|ref|sec|tab|tel|vol"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|\w+str)"
)
# sentencex takes these for abbreviations wherever they stand.
_ALSO_A_WORD = _word("Art|Ken|Max|May|art|fed|fig|ill|mar|max|may|me|mich|miss|(?<=\\d )m?m|no|op|para|ref|sec|tab")
_TIME = _word(r"(?:\d[\d:.]*)?(?i:[ap]\. ?m)")
_OFTEN_LAST = _word(r"etc|usw|Inc|Ltd|ft|hrs?|lbs?|min|oz|[vn]\. ?Chr|\u0440\u0443\u0431|(?<=\d )\u0433")
_SELDOM_LAST = _word(r"al|Assn|Ave|Blvd|Co|Corp|Dept|Jr|Mio|Mrd|Rd|Sr|St|Tsd|Univ|(?:\p{L}{1,2}\.-?)+\p{L}{1,2}")
_INITIAL = _word(r"[\p{Lu}\p{Arabic}]")
_LONG_WORD = regex.compile(r"(?r)\p{Ll}{5}")  # an abbreviation is shorter
_LETTERED = _word(  # a lone capital after one of these is no initial
    r"(?i:annex|appendix|bay|block|building|category|class|gate|grade|group|hepatitis|level|option|part|plan|room"
    r"|section|type|vitamin|wing|zone) \p{Lu}"
)
_PART_OF_A_TIME = regex.compile(
    r"(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|Eastern|Central|Mountain|Pacific|[A-Z]{1,3}T|UTC"
    r"|(?:Jan|Febr?|Mar|Apr|May|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\w*\.? \d+)\b"
)
_OPENING_TIME = regex.compile(r"(?r)(?:^|[.!?]\s)(?:\S+ ){1,2}[\d:.]+ ?(?i:[ap]\. ?m)")  # "At 5 a.m. I left."
_CLAUSE_ENDS = regex.compile(r"(?r)(?:[^\s.!?]+ ){3}[(\"“]?[\p{L}\d][\p{L}\d'\u2019-]+[)\"”]?")
_CLAUSE_STARTS = regex.compile(r"(?:\p{Lu}\p{Ll}+(?:[-'\u2019]\p{L}+)*[,:]?|A)(?: +[^\s.!?]+){3}")
_BEFORE_A_CLASS = regex.compile(
    r"(?r)(?::|\b(?:an?|calls?|(?:sub)?class|import|raises?|returns?|type|use[sd]?|using|via)) \w+"
    r"|\b(?:collections|datetime|java|nn|np|numpy|os|pandas|pathlib|pd|ray|System|torch|typing)"
)
_AFTER_A_CLASS = regex.compile(r"\w+ (?:API|class|function|instance|interface|method|module|object|type)(?:e?s)?\b")
_CODE = regex.compile(r"\w_\w|\w\(|[=`{}]|\p{Ll}{2}\.\p{Ll}{2}|\.\p{Lu}\p{Ll}+\p{Lu}")
_NUMBER = _word(r"\d{1,3}|[IVX]+")
# German capitalises its nouns, so only the words around a number show that its stop makes it an ordinal.
_BEFORE_AN_ORDINAL = regex.compile(
    r"(?ri)(?:\b(?:[ai]m|[ai]ns|als|beim|vom|zu[mr]|d(?:as|e[mnrs]|ie)|(?:[dkms]?ein|ihr|unser|jed|dies)(?:e[mnrs]?)?"
    r"|dessen|deren|(?:früh|spät)en?|Anfang|Mitte|Ende)\s+|\d\.\s*(?:bis|und|oder|[,/\u2013-])\s*|(?:^|(?<!\d):|\(|\w{5}\.)\s*)"
    r"\d+"
)
_AFTER_AN_ORDINAL = regex.compile(
    r"(?:Jan(?:uar)?|Jänner|Feb(?:ruar)?|März|Apr(?:il)?|Mai|Ju[nl]i|Aug(?:ust)?|(?:Sept?|Nov|Dez)(?:ember)?|Okt(?:ober)?"
    r"|Jahrhunderts?|Jh|Auflage|Klasse|Stock|Etage|Quartal|Geburtstag|Lebensjahr|Platz|FC)\b|\d"
)


def mended(text: str, proposed: set[int], language: str) -> set[int]:
    """The offsets at which sentences start, given those that a splitter proposes."""
    if regex.search(f"[{_IDEOGRAPHIC}]", text):  # no space shows there whether a straight quote opens or closes
        text = regex.sub('"([^"]*)"', r"“\1”", text)
    starts, uncased = set(proposed), text.islower()
    for stop in _STOP.finditer(text):
        word = _OPENING.match(text, stop.end(), stop.end() + _REACH).end()
        nearby = proposed.intersection(range(stop.start() + 1, word + 1))
        starts -= nearby
        if _ends_sentence(stop, text[word : word + _REACH], bool(nearby), language, uncased):
            starts.add(stop.end())
    return starts - set(_inside_titles(text))


def _inside_titles(text: str) -> Iterator[int]:
    for title in _WORK_TITLE.finditer(text):
        yield from range(title.start() + 1, title.end() + (title[0][-1] != "』"))  # which also closes a quotation


def _ends_sentence(stop: regex.Match, after: str, proposed: bool, language: str, uncased: bool) -> bool:
    """`after` begins with the next word. `uncased` text is all in lower case."""
    before, mark = stop.string[max(0, stop.start() - _REACH) : stop.start()], stop["mark"]
    if regex.match(r"[,;:\uff0c、]", after):
        return False
    if stop["ideographic"]:
        return not (stop["closing"] and _QUOTED_ON.match(stop.string, stop.end()))
    if not mark.isascii():
        return mark != "\uff0e" or not regex.match(r"(?r)[\d\p{Latin}]", before)  # the full-width point of a number
    if not stop["gap"]:  # a dotted name, unless a space was forgotten or the script has none
        return _lost_its_space(stop, before, after) or (proposed and _is_unspaced(before[-1:], after))
    if regex.match(r"(?:[\u2013—-]\s*)?\p{Ll}", after) and not uncased:
        # A sentence may start with a name such as iPhone or read_text.
        likely = _LONG_WORD.match(before) or regex.match(r"\p{Ll}+[\p{Lu}_.]\w", after)
        return bool(proposed and likely and mark == "." and not stop["closing"] and not _NEVER_LAST.match(before))
    if mark[-1] != ".":
        return bool(_INTRODUCED.match(before) or not _SPEAKER.match(after)) if stop["closing"] else proposed
    if mark.count(".") > 2:  # an ellipsis
        return bool(stop["closing"] or _OPENER.match(after))
    closed = stop["closing"] or regex.match(r"(?r)[\p{Pe}\p{Pi}\p{Pf}\"]", before)
    return _is_full_stop(before, after, proposed or bool(closed), language)


def _lost_its_space(stop: regex.Match, before: str, after: str) -> bool:
    """Scraped text glues paragraphs together, as in "lead roles.Filming began", which looks like `torch.Tensor`."""
    if _OPENER.match(after) and regex.match(r"(?r)[\w)\"”] ?", before):
        return True
    if stop["mark"] != "." or not (_CLAUSE_ENDS.match(before) and _CLAUSE_STARTS.match(after)):
        return False
    is_code = _BEFORE_A_CLASS.match(before) or _AFTER_A_CLASS.match(after) or _CODE.search(f"{before} {after}")
    return not is_code and _is_full_stop(before, after, True, "en")


def _is_unspaced(before: str, after: str) -> bool:
    return bool(regex.match(r"[\p{Han}\p{Hiragana}\p{Katakana}]{2}", before + after))


def _is_full_stop(before: str, after: str, proposed: bool, language: str) -> bool:
    if _NEVER_LAST.match(before) or (after[:1].isdigit() and _BEFORE_A_NUMBER.match(before)):
        return False
    if _OPENER.match(after) or (_LETTERED.match(before) and after[1:2].islower()):
        return True
    if language == "de" and _NEVER_LAST_IN_GERMAN.match(before):
        return False
    if language == "de" and (number := _NUMBER.match(before)):
        return number[0].isdigit() and not (_BEFORE_AN_ORDINAL.match(before) or _AFTER_AN_ORDINAL.match(after))
    if _TIME.match(before):
        is_subject = _OPENING_TIME.match(before) and regex.match(r"(?:Mrs?|Ms|Dr|I)\b", after)
        return after[:1].isupper() and not (_PART_OF_A_TIME.match(after) or is_subject)
    if _OFTEN_LAST.match(before):
        return after[:2].istitle() and after[1:2].islower()
    if _SELDOM_LAST.match(before) or _INITIAL.match(before):
        return False
    if after[:1].isdigit() and (_LONG_WORD.match(before) or regex.match(r"\d{4} \p{Ll}", after)):
        return True
    if after[:1].isdigit() and language != "en" and regex.match(r"(?r)\b\p{L}{1,4}", before):
        return False  # most often an abbreviation, of which sentencex knows few outside English
    return proposed or bool(_ALSO_A_WORD.match(before))
