"""Evaluator specs: one class per kind, with its fields and its capabilities.

Other code reads a capability, such as `costs_money`, instead of comparing kind names. To add a kind
that users can define, subclass EvaluatorSpec and add it to `Spec`.

`parse_spec` takes YAML text or a dict. `msgspec.to_builtins(spec)` gives a dict that parses back to
an equal spec, with every default filled in, so a stored version survives a change of defaults.
"""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self, get_args

import msgspec
from msgspec import Meta, Struct, structs

from evaluation.episode import INFRASTRUCTURE_ERROR
from evaluation.evaluators.judge.guidance import MAX_EXAMPLES, MAX_GUIDELINES, Example, Guideline
from evaluation.evaluators.judge.presets import (
    DEFAULT_PROMPT,
    PRESETS,
    QUESTIONS,
    JudgeInput,
    PresetName,
)
from evaluation.evaluators.registry import BUILTIN, get_local_evaluators
from evaluation.evaluators.spec_yaml import SpecError as SpecError
from evaluation.evaluators.spec_yaml import read_yaml
from evaluation.llm.errors import ErrorKind
from evaluation.llm.prices import Prices
from evaluation.llm.providers import DEFAULT_PROVIDER
from evaluation.verdict import Verdict
lazy from evaluation.evaluators.combining.hybrid import build_hybrid_verdict

_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"

Name = Annotated[str, Meta(pattern=rf"^{_NAME}\Z")]
# name or name@3; imported evaluators and their versions are named more freely
MemberName = Annotated[str, Meta(pattern=r"^[^\s@\x00]{1,100}(@[^\s@\x00]{1,100})?\Z")]
Proportion = Annotated[float, Meta(ge=0, le=1)]
TokenCount = Annotated[int, Meta(ge=1, le=100_000_000)]

_NAME_HINT = "A name has up to 64 letters, digits, dots, hyphens and underscores."
_HINTS = {
    "sees": f"Choose from {', '.join(get_args(JudgeInput))}.",
    "axis": "Give the key of a verdict axis of the rubric, such as task.",
    "guidelines": "Give a list of texts.",
    "examples": "Give a list, each with an excerpt, a verdict (pass or fail) and perhaps a reason.",
    "preset": f"Choose from {', '.join(PRESETS)}.",
    "provider": "Give a provider's name; its address and key come from the environment.",
    **dict.fromkeys(("name", "members", "first_stage", "judge"), _NAME_HINT),
}


class EvaluatorSpec(Struct, tag_field="kind", forbid_unknown_fields=True, kw_only=True):
    """The defaults for every kind. An instance of this class is an uninstalled plug-in."""

    is_local: ClassVar[bool] = False  # a registered function scores each episode
    is_imported: ClassVar[bool] = False  # its verdicts and their costs come from files
    is_derived: ClassVar[bool] = False  # `combine_verdicts` gives its verdicts from its inputs'
    is_judge: ClassVar[bool] = False  # it can be previewed, and a cascade can escalate to it
    has_routes: ClassVar[bool] = False  # its inputs decide which episodes go to `judge_name`
    costs_money: ClassVar[bool] = False  # it calls a model, so it runs only when started
    is_model_based: ClassVar[bool] = False  # its verdicts may have costs, repeats and model text
    findings: ClassVar[tuple[str, ...]] = ()  # a local evaluator's are in the `findings` module

    name: Name

    @property
    def summary(self) -> str:
        return "Not installed."

    @property
    def input_names(self) -> list[str]:
        """The members whose stored verdicts it reads."""
        return []

    @property
    def judge_name(self) -> str | None:
        """The member that it sends its own requests to."""
        return None

    @property
    def member_names(self) -> list[str]:
        return [*self.input_names, *filter(None, [self.judge_name])]

    @property
    def reads_gold(self) -> bool | None:
        """Whether it reads gold itself, apart from its members. None is unknown."""
        return False

    @property
    def is_state_aware(self) -> bool:
        return False

    @property
    def is_trainable(self) -> bool:
        return False

    def combine_verdicts(self, inputs: Mapping[str, Verdict]) -> Verdict:
        """Return the verdict for `inputs`, keyed by `input_names`. Requires `is_derived`."""
        raise NotImplementedError

    def pin_members(self, pinned_names: Mapping[str, str]) -> Self:
        """Return a copy with pinned members. `pinned_names` maps judge and judge@3 to judge@3."""
        return self

    def validate(self) -> None:
        """Raise SpecError for a constraint that the field types don't express."""


class LocalSpec(EvaluatorSpec, kw_only=True):
    """A built-in or installed function, whose kind is its name."""

    is_local = True

    @property
    def summary(self) -> str:
        return get_local_evaluators()[self.name].summary

    @property
    def reads_gold(self) -> bool:
        return get_local_evaluators()[self.name].reads_gold


class ImportedSpec(EvaluatorSpec, tag="imported", kw_only=True):
    is_imported = is_model_based = True

    @property
    def summary(self) -> str:
        return "Ran elsewhere."

    @property
    def reads_gold(self) -> None:
        return None


class JudgeSpec(EvaluatorSpec, tag="judge", kw_only=True):
    is_judge = costs_money = is_model_based = True
    findings = (
        *(INFRASTRUCTURE_ERROR, "no_steps", "no_policy", "no_pack"),
        *("unreadable", "unknown_verdict", "cut_off", "blind_spot"),
        *("not_requested", "user_misinformed", "not_allowed"),
        *("no_write", "unknown_tool", "incomplete"),
        *(kind.value for kind in ErrorKind),
    )

    model: Annotated[str, Meta(pattern=r"^[!-~]{1,200}\Z")]
    provider: Annotated[str, Meta(pattern=r"^[a-z0-9_]{1,64}\Z")] = DEFAULT_PROVIDER
    preset: PresetName = "policy"  # only chooses `sees`, where that is left out
    sees: list[JudgeInput] = []
    prompt: Annotated[str, Meta(max_length=50_000)] = ""  # sent as it is: there are no placeholders
    axis: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_]{0,29}\Z")] | None = None
    # A project fills it in from its rubric's wording of `axis`, when it saves the spec.
    question: Annotated[str, Meta(max_length=50_000)] = ""
    guidelines: Annotated[list[Guideline], Meta(max_length=MAX_GUIDELINES)] = []
    examples: Annotated[list[Example], Meta(max_length=MAX_EXAMPLES)] = []
    repeats: Annotated[int, Meta(ge=1, le=25)] = 1
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = 0.0
    context_tokens: TokenCount | None = None  # default: the model's listed window
    max_output_tokens: TokenCount | None = None
    prices: Prices | None = None

    def __post_init__(self) -> None:
        selected = self.sees or PRESETS[self.preset].sees
        if self.preset == "per-write":
            selected = [*selected, "each_write"]
        self.sees = [name for name in get_args(JudgeInput) if name in selected]
        self.prompt = self.prompt.strip() or DEFAULT_PROMPT
        self.guidelines = [" ".join(text.split()) for text in self.guidelines if text.strip()]

    @property
    def summary(self) -> str:
        return f"Asks {self.model}, which sees: {', '.join(self.sees).replace('_', ' ')}."

    @property
    def is_state_aware(self) -> bool:
        return "state" in self.sees

    @property
    def is_per_write(self) -> bool:
        return "each_write" in self.sees

    def validate(self) -> None:
        if not {"conversation", "tool_calls"} & set(self.sees):
            raise SpecError("sees", "a judge must see the conversation or the tool calls")
        if self.is_per_write and self.is_state_aware:
            raise SpecError("sees", "each_write includes the ledger and the state; leave out state")
        texts = {
            "prompt": self.prompt,
            "question": self.question,
            "guidelines": "".join(self.guidelines),
            "examples": "".join(example.excerpt + example.reason for example in self.examples),
        }
        for field, text in texts.items():
            if re.search(r"[\0\ud800-\udfff]", text):
                raise SpecError(field, "it contains a NUL or a lone surrogate character")

    def get_question(self) -> str:
        """Return `question`, or else the built-in one for `axis`. Raises SpecError if none."""
        if not self.question and self.axis not in QUESTIONS:
            raise SpecError("axis", f"{self.axis} has no built-in wording, so give a question")
        return self.question or QUESTIONS[self.axis]


class HybridSpec(EvaluatorSpec, tag="hybrid", kw_only=True):
    is_derived = True

    members: Annotated[list[MemberName], Meta(min_length=2, max_length=20)]

    @property
    def summary(self) -> str:
        return f"Fails when any of these fails: {', '.join(self.members)}."

    @property
    def input_names(self) -> list[str]:
        return self.members

    def combine_verdicts(self, inputs: Mapping[str, Verdict]) -> Verdict:
        return build_hybrid_verdict(inputs)

    def pin_members(self, pinned_names: Mapping[str, str]) -> Self:
        return structs.replace(self, members=_pin_names("members", self.members, pinned_names))

    def validate(self) -> None:
        _validate_members("members", self)


class RouterSpec(Struct, forbid_unknown_fields=True):
    threshold: Proportion = 0.6  # a first-stage verdict with less confidence goes to the judge


class CascadeSpec(EvaluatorSpec, tag="cascade", kw_only=True):
    has_routes = costs_money = is_model_based = True
    findings = ("audit_error",)

    judge: MemberName
    first_stage: Annotated[list[MemberName], Meta(min_length=1, max_length=20)] = msgspec.field(
        default_factory=lambda: ["contract", "schema"]
    )
    audit_share: Proportion = 0.05
    seed: int = 0
    router: RouterSpec | None = None

    @property
    def summary(self) -> str:
        return f"Asks {self.judge} about what these leave open: {', '.join(self.first_stage)}."

    @property
    def input_names(self) -> list[str]:
        return self.first_stage

    @property
    def judge_name(self) -> str:
        return self.judge

    @property
    def is_trainable(self) -> bool:
        return self.router is not None

    def pin_members(self, pinned_names: Mapping[str, str]) -> Self:
        first_stage = _pin_names("first_stage", self.first_stage, pinned_names)
        [judge] = _pin_names("judge", [self.judge], pinned_names)
        return structs.replace(self, first_stage=first_stage, judge=judge)

    def validate(self) -> None:
        _validate_members("first_stage", self)


Spec = JudgeSpec | HybridSpec | CascadeSpec  # the kinds that users define

_DEFINABLE_CLASSES = {spec.__struct_config__.tag: spec for spec in get_args(Spec)}
DEFINABLE_KINDS = list(_DEFINABLE_CLASSES)
_SPEC_CLASSES: dict[str, type[EvaluatorSpec]] = _DEFINABLE_CLASSES | {"imported": ImportedSpec}


def get_spec_class(kind: str) -> type[EvaluatorSpec]:
    if kind in _SPEC_CLASSES:
        return _SPEC_CLASSES[kind]
    # Testing BUILTIN first avoids loading the plug-ins.
    return LocalSpec if kind in BUILTIN or kind in get_local_evaluators() else EvaluatorSpec


def list_kinds(predicate: Callable[[type[EvaluatorSpec]], bool]) -> list[str]:
    """Return the kinds, other than local ones, whose spec class satisfies `predicate`."""
    return [kind for kind, spec_class in _SPEC_CLASSES.items() if predicate(spec_class)]


def load_spec(kind: str, fields: Mapping[str, Any]) -> EvaluatorSpec:
    """Return the typed spec of a stored version. Only the kinds in `Spec` read `fields`."""
    if kind in _DEFINABLE_CLASSES:
        return parse_spec({**fields, "kind": kind})
    return get_spec_class(kind)(name=kind)


def parse_spec(source: str | Mapping[str, Any]) -> Spec:
    """Parse YAML text or a dict. Raises SpecError, whose `field` names the invalid field."""
    fields = read_yaml(source) if isinstance(source, str) else source
    if isinstance(fields, Mapping) and isinstance(fields.get("guidelines"), str):
        fields = {**fields, "guidelines": fields["guidelines"].splitlines()}
    try:
        spec: Spec = msgspec.convert(fields, Spec)
    except msgspec.ValidationError as error:
        raise _build_field_error(str(error)) from None
    except UnicodeError:
        raise SpecError("", "it contains a lone surrogate character") from None
    spec.validate()
    return spec


def strip_version(member: str) -> str:
    return member.partition("@")[0]


def _pin_names(field: str, members: list[str], pinned_names: Mapping[str, str]) -> list[str]:
    for member in members:
        if member not in pinned_names:
            raise SpecError(field, f"there is no evaluator {member}")
    return [pinned_names[member] for member in members]


def _validate_members(field: str, spec: EvaluatorSpec) -> None:
    if spec.name in map(strip_version, spec.member_names):
        raise SpecError(field, "a combination can't be its own member")
    if len(set(spec.member_names)) < len(spec.member_names):
        raise SpecError(field, "an evaluator is named twice")


def _build_field_error(message: str) -> SpecError:
    cause, _, path = message.partition(" - at `$.")
    match = re.match(r"\w+", path) or re.search(r"(?<=field `)[^`]+", cause)
    field = match[0] if match else ""
    cause = re.sub(r" matching regex .*", " of another form", cause).removeprefix("Object ")
    hints = _HINTS | {"kind": f"Choose from {', '.join(_DEFINABLE_CLASSES)}."}
    return SpecError(field, f"{cause[0].lower()}{cause[1:]}. {hints.get(field, '')}".strip())
