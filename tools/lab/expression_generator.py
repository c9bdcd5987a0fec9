"""Random expressions. Most are well typed; a few parts are not, to reach the errors and the conversions."""

import random
import re

# S string, N number, I small whole number, B bool, L list of strings, M map of strings, O list of objects,
# A anything, R regular expression, F format, C network, T time.
_LEAVES = {
    "S": r""""" | "a" | "b" | "Hello World" | "a,b,,c" | " pad\t" | "12" | "1.50" | "true" | "x-1/y_2.z" | "a\nb\n"
        | "é👍🏽ß" | "<a&b>" | "$${x}%%{y}" | "q\"\\" | local.name""",
    "N": "0 | 1 | 2 | -3 | 7 | 0.1 | 2.5 | -1.25 | 1e3 | 1000000 | 12345678901234567890 | 1.5e-7 | local.port",
    "I": "0 | 1 | 2 | 3 | -1 | 8",
    "B": "true | false | local.enabled",
    "L": '[] | ["a"] | ["b", "a", "b"] | ["", "x", "10", "9"] | local.zones | local.ids | ["a", 1, true]',
    "M": '{} | {a = "1"} | {b = "x", a = "y"} | local.tags | {"k 1" = "v", c = 3}',
    "O": 'local.rules | [{a = "x", b = 1}, {a = "y", b = 2}] | [{a = "x", b = "1"}, {a = "x", b = 2}] | []',
    "A": "null | [null] | {a = null} | [[1], [2, 3]] | {a = {b = [1]}}",
    "R": r'''"a" | "[a-z]+" | "(.)(.)?" | "(?P<x>\\w+)" | "b*" | "^" | "\\d+$" | "(?i)h" | "("''',
    "F": """"%s" | "%v" | "%#v" | "%q" | "%5s|" | "%-5s|" | "%.1s" | "%d" | "%03d" | "%+d" | "%x" | "%#X" | "%b" | "%f"
        | "%.2f" | "%8.1f" | "%e" | "%g" | "%.3G" | "%t" | "a-%[1]v%[1]v%%" | "%6v" | "%o\"""",
    "C": '"10.0.0.0/16" | "10.1.2.3/24" | "192.168.0.0/30" | "0.0.0.0/0" | "fd00:1::/56" | "010.0.0.0/8" | "10.0.0.0"',
    "T": '"2024-02-29T23:05:09Z" | "1999-12-31T00:00:00-08:00" | "2020-01-01T12:30:00.5+05:30" | "2020-01-01"',
}
_UNKNOWN_LEAVES = {
    "S": "local.later_id | local.later_any | tostring(local.later_any)",
    "N": "tonumber(local.later_id) | length(local.later_id)",
    "B": '(local.later_id == "x")',
    "L": 'split(",", local.later_id) | [local.later_id, "a"] | toset([local.later_id, "a"]) | local.later_any',
    "M": "{a = local.later_id, b = 1} | tomap({a = local.later_id}) | local.later_any",
    "O": '[{a = local.later_id, b = 1}, {a = "y", b = 2}]',
}
_FORMS = {
    "S": r"""upper(§S) | lower(§S) | title(§S) | trimspace(§S) | chomp(§S) | strrev(§S) | trim(§S, §S)
        | trimprefix(§S, §S) | trimsuffix(§S, §S) | substr(§S, §I, §I) | indent(§I, §S) | join(§S, §L) | "${§S}-${§N}"
        | "p-${§S}" | "${§A}" | "%{ if §B }y%{ else }${§S}%{ endif }" | "%{ for v in §L ~} ${v}, %{~ endfor }"
        | replace(§S, §S, §S) | replace(§S, "/${§R}/", "<$1$${x}$0>") | format(§F, §A) | format(§F, §N)
        | format("%s:%v", §S, §A) | jsonencode(§A) | yamlencode(§A) | base64encode(§S) | base64decode(base64encode(§S))
        | urlencode(§S) | md5(§S) | sha1(§S) | base64sha256(§S) | uuidv5("dns", §S) | basename(§S) | dirname(§S)
        | tostring(§A) | coalesce(§S, §S) | element(§L, §I) | §L[§I] | §M["a"] | §M.b | §M[§S] | lookup(§M, §S, §S)
        | lookup(§M, "a") | one(§L) | cidrhost(§C, §I) | cidrsubnet(§C, §I, §I) | cidrnetmask(§C) | §O[0].a | §O.0.a
        | formatdate("EEE, DD MMM YYYY hh:mm:ss ZZZ 'o''k' H AA Z", §T) | timeadd(§T, "-1h30.5m")
        | textencodebase64(§S, "UTF-16LE") | (§B ? §S : §S) | (§B ? §S : null) | try(§S, §S)""",
    "N": """(§N + §N) | (§N - §N * §N) | (§N / §I) | (§N % §N) | -§N | abs(§N) | ceil(§N) | floor(§N) | signum(§I)
        | min(§N, §N) | max([§N, §N]...) | pow(§N, §I) | sum([§N, §N]) | length(§L) | length(§S) | length(§M)
        | index(§L, §S) | tonumber(§S) | parseint(§S, 16) | timecmp(§T, §T) | (§B ? §N : §N) | sum(§O[*].b)""",
    "B": """(§A == §A) | (§S != §S) | (§S == "") | (§A != null) | (§N < §N) | (§N >= §N) | (§B && §B) | (§B || §B && §B)
        | !§B | (length(§L) > 0) | contains(§L, §S) | startswith(§S, §S) | endswith(§S, §S) | strcontains(§S, §S)
        | alltrue([§B, §B]) | anytrue([§B, §B]) | can(§A) | tobool(§S) | (§L == §L) | (§M == §M) | (§B ? §B : §B)""",
    "L": """[§S, §S] | tolist(§L) | toset(§L) | concat(§L, §L) | compact(§L) | distinct(§L) | sort(§L) | reverse(§L)
        | flatten([§L, [§L]]) | slice(§L, 0, §I) | split(§S, §S) | keys(§M) | values(§M) | coalescelist(§L, §L)
        | setunion(§L, §L) | setintersection(§L, §L) | setsubtract(§L, §L) | formatlist("%s=%v", §L, §S) | §O[*].a
        | §O.*.a | §S[*] | [for v in §L : upper(v) if v != §S] | [for k, v in §M : "${k}${v}"] | (§B ? §L : §L)
        | matchkeys(§L, §L, §L) | cidrsubnets(§C, §I, 4, §I) | regexall(§R, §S) | range(§I) | try(§L, [])""",
    "M": """{a = §S, (§S) = §S} | tomap(§M) | merge(§M, §M) | merge(§M, null) | zipmap(§L, §L) | (§B ? §M : §M)
        | {for v in §L : v => §S} | {for k, v in §M : k => v if §B} | {for o in §O : o.a => o.b} | try(§M, {})""",
    "O": """tolist(§O) | toset(§O) | concat(§O, §O) | [for i, v in §L : {a = v, b = i}] | (§B ? §O : []) | distinct(§O)
        | [{a = §S, b = §N}] | csvdecode("a,b\\n${§S},${§N}")""",
    "A": """§S | §N | §B | §L | §M | §O | [§A, §A] | {a = §A} | (§B ? §A : §A) | jsondecode(jsonencode(§A))
        | yamldecode(yamlencode(§A)) | yamldecode(§S) | setproduct(§L, §L) | chunklist(§L, §I) | regex(§R, §S)
        | transpose({a = §L, b = §L}) | {for o in §O : o.a => o...} | coalesce(§A, §A) | lookup(§M, §S, null)
        | tolist([§A, §A]) | toset([§A, §A]) | range(§I, §N, §N) | §A[*]""",
}


def _choices(table):
    return {kind: [text.strip() for text in re.split(r"\s\|\s", texts)] for kind, texts in table.items()}


LEAVES, UNKNOWN_LEAVES, FORMS = map(_choices, (_LEAVES, _UNKNOWN_LEAVES, _FORMS))


def generate(seed, count, unknown_share=0.15):
    """Half of the expressions use no unknown value."""
    rng = random.Random(seed)

    def make(kind, depth, unknowns):
        if rng.random() < 0.02:
            kind = "A"
        if kind in FORMS and (depth > 0 or (kind == "A" and rng.random() < 0.8)):
            form = rng.choice(FORMS[kind][: None if depth > 0 else 6])
            return re.sub("§(.)", lambda hole: make(hole[1], depth - rng.choice((1, 1, 2)), unknowns), form)
        is_unknown = unknowns and kind in UNKNOWN_LEAVES and rng.random() < unknown_share * 2
        return rng.choice((UNKNOWN_LEAVES if is_unknown else LEAVES)[kind])

    return [make(rng.choice("SSSNBBLLMOAA"), rng.choice((1, 2, 2, 3)), number % 2) for number in range(count)]
