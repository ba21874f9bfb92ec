# Fix all of this before the first rollout: `steadyhand eval run` locks it.
version: 1
task: "Put the cube in the bowl"
success: "The cube rests in the bowl"  # so plain that two operators would agree
time_limit_s: 60
stages: ["reach", "grasp", "lift", "transport", "place"]

policies:  # the first is the baseline
  - name: "act"
    checkpoint: "outputs/act"  # a fixed one, chosen before the evaluation
    seeds: []  # of the training runs behind it
    # Only a runner that Steadyhand starts is blind: {kind: command, command: "..."}
    runner: {kind: manual}
  - name: "pi0"
    checkpoint: "outputs/pi0"  # a fixed one, chosen before the evaluation
    seeds: []  # of the training runs behind it
    # Only a runner that Steadyhand starts is blind: {kind: command, command: "..."}
    runner: {kind: manual}

conditions:
  - name: "red"
    object: ""
    pose: ""
    lighting: ""
    scenes: []  # arrangements to set up, such as ["on mark 1", "on mark 2"]
  - name: "dim"
    object: ""
    pose: ""
    lighting: ""
    scenes: []  # arrangements to set up, such as ["on mark 1", "on mark 2"]

test:
  design: drift-safe  # drift-safe, random-scene, sprt or mcnemar
  question: better  # better or different
  alpha: 0.05  # the chance of a false winner
  max_pairs: 20  # the budget; most runs stop sooner
  min_gain: 0.4  # the smallest rise in success rate worth finding
  compare: baseline  # each policy with the baseline, or all with each other

monitor: {sources: []}
