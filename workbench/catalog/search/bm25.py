"""Scores documents by keyword with BM25F, allowing for prefixes, typos and synonyms."""

import bisect
import difflib
import functools
import math
import string
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise

from workbench.catalog.search.tokenize import (
    STOP_WORDS,
    SYNONYMS,
    chunk_words,
    chunks,
    is_unspaced,
    stem,
)

# For server, name, first sentence, description and details: the field's weight, and how far its
# length counts against it.
_FIELDS = ((2.0, 0.3), (3.0, 0.5), (1.0, 0.5), (0.7, 0.75), (0.3, 0.75))
_SATURATION = 2.5
_SERVER_SIZE_PENALTY = 0.07  # A server with many tools has more that match by chance.
_RELATED = 0.5  # The weight of a synonym, or of a longer word that starts with a known one.
_GUESSED = 0.7  # The weight of the completion or correction of an unknown word.
_CHARACTER = 0.3  # The weight of one Chinese character, against a pair.
_WHOLE_NAME = 1.2  # The boost for a document when the query has every word of its name.
_MAX_WORDS = 64  # In one query.
_MAX_COMPLETIONS = 24  # Tried for one prefix.

Scores = dict[int, float]
Expansions = dict[str, float]  # The terms that a typed word may stand for, with their weights.


class KeywordIndex:
    """An inverted index of documents, each given as one text for each field."""

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._count = len(documents)
        self._stems: dict[str, str] = {}  # For every word that occurs in a document.
        terms_of = functools.cache(self._terms)
        fields = [
            [[*chain.from_iterable(map(terms_of, chunks(doc[field])))] for doc in documents]
            for field in range(len(_FIELDS))
        ]
        frequencies: dict[str, Scores] = defaultdict(dict)
        for texts, (weight, damping) in zip(fields, _FIELDS, strict=True):
            average = sum(map(len, texts)) / (sum(map(bool, texts)) or 1) or 1
            for number, terms in enumerate(texts):
                share = weight / (1 - damping + damping * len(terms) / average)
                for term, times in Counter(terms).items():
                    frequencies[term][number] = frequencies[term].get(number, 0) + share * times
        sizes = Counter(doc[0] for doc in documents)
        priors = [sizes[doc[0]] ** -_SERVER_SIZE_PENALTY for doc in documents]
        self._postings = {
            term: {number: priors[number] * tf / (tf + _SATURATION) for number, tf in tfs.items()}
            for term, tfs in frequencies.items()
        }
        self._words = sorted(self._stems)
        self._names: dict[str, list[tuple[int, set[str]]]] = {}  # By the name's rarest term.
        for number, (server, name) in enumerate(zip(fields[0], fields[1], strict=True)):
            if len(own := set(name) - set(server)) > 1:
                self._names.setdefault(max(own, key=self._idf), []).append((number, own))

    def scores(self, query: str) -> Scores:
        """Return the score of each document that matches at all."""
        total: Scores = {}
        typed = self._expand(query)
        for expansions in typed:
            best = self._best(expansions)
            if len(best) > len(total):
                total, best = best, total
            for number, score in best.items():
                total[number] = total.get(number, 0) + score
        meant = {
            term
            for expansions in typed
            for term, weight in expansions.items()
            if weight >= _GUESSED
        }
        for term in meant:
            for number, name in self._names.get(term, ()):
                if name <= meant:
                    total[number] *= _WHOLE_NAME
        return total

    def known_words(self, query: str) -> list[bool]:
        """Return, for each word but stop words, whether some document has it as a whole word."""
        typed = (w for chunk in chunks(query) for w in chunk_words(chunk) if w not in STOP_WORDS)
        return [not is_unspaced(word) and stem(word) in self._postings for word in typed]

    def _terms(self, chunk: str) -> list[str]:
        kept = [word for word in chunk_words(chunk) if word not in STOP_WORDS]
        self._stems.update((word, stem(word)) for word in kept)
        return [self._stems[word] for word in kept]

    def _idf(self, term: str) -> float:
        matching = len(self._postings[term])
        return math.log(1 + (self._count - matching + 0.5) / (matching + 0.5))

    def _best(self, expansions: Expansions) -> Scores:
        """Return each document's score for the expansion of a word that suits it best."""
        idfs = {term: self._idf(term) for term in expansions if term in self._postings}
        # A rare synonym or completion must not outweigh the word that was most likely meant.
        likeliest = max(idfs, key=lambda term: (expansions[term], -idfs[term]), default="")
        best: Scores = {}
        for term in sorted(idfs, key=idfs.__getitem__):
            scale = expansions[term] * min(idfs[term], idfs[likeliest])
            if not best:
                best = {number: scale * tf for number, tf in self._postings[term].items()}
                continue
            for number, weight in self._postings[term].items():
                if scale * weight > best.get(number, 0):
                    best[number] = scale * weight
        return best

    def _expand(self, query: str) -> list[Expansions]:
        pieces = chunks(query)[:_MAX_WORDS]
        typed = [word for chunk in pieces for word in chunk_words(chunk)][:_MAX_WORDS]
        terms: dict[str, Expansions] = {}
        for word in typed:
            last = word == typed[-1]  # It may be unfinished.
            if word in STOP_WORDS:
                if last and len(typed) <= 3:
                    terms[word] = dict.fromkeys(self._completions(word), _RELATED)
                continue
            term = stem(word)
            expansions = dict.fromkeys(SYNONYMS.get(term, ()), _RELATED)
            if is_unspaced(word):
                expansions[term] = 1 if len(word) > 1 else _CHARACTER
            elif term in self._postings:
                expansions |= dict.fromkeys(self._completions(word) if last else (), _RELATED)
                expansions[term] = 1
            else:
                guesses = self._completions(word) if last or len(word) > 2 else []
                if not (guesses or expansions):
                    guesses = self._corrections(word)
                if not guesses:
                    terms |= {
                        part: {part: 1} for part in self._split_compound(word) if part not in terms
                    }
                expansions |= dict.fromkeys(guesses, _GUESSED)
            terms[term] = expansions
        for first, second in pairwise(pieces):  # `screen shot`
            if joined := self._stems.get((first + second).casefold()):
                terms.setdefault(joined, {joined: 1})
        return list(terms.values())

    def _with_prefix(self, prefix: str) -> list[str]:
        start = bisect.bisect_left(self._words, prefix)
        return self._words[start : bisect.bisect_left(self._words, prefix + "\U0010ffff")]

    def _completions(self, prefix: str) -> list[str]:
        terms = dict.fromkeys(self._stems[word] for word in self._with_prefix(prefix))
        return sorted(terms, key=self._idf)[:_MAX_COMPLETIONS]

    def _split_compound(self, word: str) -> list[str]:
        """Split a word into two known ones: `cashflow` gives cash and flow."""
        for cut in range(3, min(len(word) - 2, 16)):
            if word[:cut] in self._stems and word[cut:] in self._stems:
                return [self._stems[word[:cut]], self._stems[word[cut:]]]
        return []

    def _corrections(self, word: str) -> list[str]:
        """Return the terms of the words that are one typo away, or two for a long word."""
        if not 3 <= len(word) <= 24 or not word.isalpha():
            return []
        near = []
        for cut in range(len(word) + 1):
            head, tail = word[:cut], word[cut:]
            near.append(head + tail[1:2] + tail[:1] + tail[2:])
            if len(word) > 3:  # Three letters are one letter away from too much.
                near.append(head + tail[1:])
                for letter in string.ascii_lowercase:
                    near += (head + letter + tail, head + letter + tail[1:])
        known = [typo for typo in near if typo in self._stems]
        if not known and len(word) >= 8:
            known = difflib.get_close_matches(word, self._with_prefix(word[:3]), 2, 0.8)
        return [self._stems[typo] for typo in known]
