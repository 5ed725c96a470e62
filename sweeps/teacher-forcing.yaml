# Does reinforcement still select the more compositional expert when the imitator reads its own
# symbols, and not the expert's?
name: teacher-forcing
extends: small-world
studies:
  pairs:
    mixtures: {use: nested, count: 5}
    objective: [supervised, {use: reinforce, entropy_coeff: 0.1}]
    teacher_forcing: [true, false]
    epochs: 150
contrasts:
  reinforcement_selects: &selects
    metric: late_selection
    of: {objective: reinforce}
    minus: {objective: supervised}
    where: {teacher_forcing: [true, false]}
    expect: positive
  teacher_forcing_changes_it:
    <<: *selects
    where: {}
    change: {of: {teacher_forcing: false}, minus: {teacher_forcing: true}}
    expect: null
