"""An evidence file, of any kind, and its result."""

from typing import TYPE_CHECKING, Literal, get_args

from pydantic import ConfigDict, RootModel

from privclaim.model.base import by_kind
from privclaim.model.evidence.attestation import Attestation
from privclaim.model.evidence.membership import MembershipInference
from privclaim.model.evidence.query import QueryLog
from privclaim.model.evidence.reconstruction import Reconstruction
from privclaim.model.evidence.synthetic import SyntheticData

Kind = Literal["membership-inference", "reconstruction", "synthetic-data", "query", "attestation"]
Evidence = MembershipInference | Reconstruction | SyntheticData | QueryLog | Attestation

if TYPE_CHECKING:
    _ByKind = Evidence
else:
    _ByKind = by_kind(dict(zip(get_args(Kind), get_args(Evidence), strict=True)), "the evidence")


class EvidenceFile(RootModel[_ByKind]):
    """What was observed of the system that a claim is about."""

    model_config = ConfigDict(defer_build=True)
