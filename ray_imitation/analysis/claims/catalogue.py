"""The paper's ten claims and the rule for each."""

from ray_imitation.analysis.claims import on_experts, on_mixtures
from ray_imitation.analysis.claims.verdicts import Claim
from ray_imitation.analysis.wording import accuracy_name

CLAIMS = (
    Claim(
        1,
        "Experts converge and generalize",
        short_title="Experts generalize",
        where="Table A.2",
        rule="Mean validation and generalization accuracy are above the published mean minus one "
        "published standard deviation.",
        interval="t, over experts",
        needs="trained experts in the paper's world, with its vocabulary and message length",
        parts=tuple(accuracy_name(column) for column in on_experts.ACCURACIES),
        gather=on_experts.accuracy,
    ),
    Claim(
        2,
        "Topsim predicts generalization",
        short_title="Topsim ~ generalization",
        where="Table A.1, appendix A.3",
        rule="Spearman's ρ of topsim with generalization accuracy per object is above 0.",
        interval="Fisher z, over experts",
        needs="experts with a generalization accuracy",
        parts=("ρ",),
        gather=on_experts.generalization,
    ),
    Claim(
        3,
        "RF Senders favour compositional experts; SV stays nearer uniform",
        short_title="RF selects more than SV",
        where="Figures 2, C.2, D.1",
        rule="Selection under RF minus selection under SV, on the same mixtures, is above 0.",
        interval="paired t, over mixtures",
        needs="Senders that imitate the same mixtures for the same number of epochs, under "
        "supervision and under reinforce with λ ≤ 0.1",
        parts=("selection, RF − SV",),
        gather=on_mixtures.selection,
        needs_topsim_ranking=True,
    ),
    Claim(
        4,
        "Smaller λ selects more",
        short_title="Smaller λ selects more",
        where="Figures 3, D.3",
        rule="Selection at the smallest λ minus selection at the largest, on the same mixtures, "
        "is above 0.",
        interval="paired t, over mixtures",
        needs="reinforce Senders that imitate the same mixtures with two values of λ",
        parts=("selection, smallest λ − largest",),
        gather=on_mixtures.entropy_coeff,
        needs_topsim_ranking=True,
    ),
    Claim(
        5,
        "The skew of the experts' topsims does not matter",
        short_title="Topsim skew: no effect",
        where="Figure D.2",
        rule="Pearson's r of that skew with selection, within k, is inside ±0.3, under RF and "
        "under SV. An interval that narrow takes at least 44 mixtures.",
        interval="Fisher z, over mixtures",
        needs="Senders that imitate mixtures of three or more experts",
        parts=("RF", "SV"),
        gather=on_mixtures.skew,
        needs_topsim_ranking=True,
    ),
    Claim(
        6,
        "Selection grows with the spread of topsims, faster under RF",
        short_title="Steeper on spread in RF",
        where="Figure 4",
        rule="The slope of selection on spread, within k, under RF minus that under SV is above 0. "
        "The paper's factor of 6 to 8 is not part of the rule: see the table of slopes.",
        interval="t, over mixtures",
        needs="Senders that imitate the same mixtures, of different spread, under supervision and "
        "under reinforce with λ ≤ 0.1",
        parts=("slope, RF − SV",),
        gather=on_mixtures.spread,
        needs_topsim_ranking=True,
    ),
    Claim(
        7,
        "Selection fades as k grows",
        short_title="Selection fades with k",
        where="Appendix D.3",
        rule="Under RF, the slope of entropy ÷ log₂ k on k is above 0.",
        interval="t, over mixtures",
        needs="reinforce Senders with the same λ ≤ 0.1 and length at two values of k above 1",
        parts=("slope on k",),
        gather=on_mixtures.mixture_size,
    ),
    Claim(
        8,
        "Compositional languages are faster to imitate",
        short_title="Topsim eases imitation",
        where="Tables 1, C.1",
        rule="Spearman's ρ of topsim with SOL is above 0, for each role and objective.",
        interval="Fisher z, over experts",
        needs="imitators of one expert at a time (k = 1)",
        parts=("Sender, SV", "Sender, RF", "Receiver, SV", "Receiver, RF"),
        gather=on_experts.ease,
    ),
    Claim(
        9,
        "The imitator's topsim does not overshoot early",
        short_title="No topsim overshoot",
        where="Figure C.1",
        rule="The imitator's peak topsim minus its expert's, on the same objects, is below 0.02, "
        "under each objective.",
        interval="t, over experts",
        needs="Senders that imitate one expert at a time (k = 1), with topsim followed in training",
        parts=("SV", "RF"),
        gather=on_experts.overshoot,
    ),
    Claim(
        10,
        "Receivers become multilingual, most under SV",
        short_title="SV more multilingual",
        where="Figures E.1 to E.3",
        rule="A Receiver's lowest accuracy over its experts under SV minus that under RF, on the "
        "same mixtures, is above 0.",
        interval="paired t, over mixtures",
        needs="Receivers that imitate the same mixtures for the same number of epochs, under "
        "supervision and under reinforce with λ ≤ 0.1",
        parts=("lowest accuracy, SV − RF",),
        gather=on_mixtures.multilingual,
    ),
)
