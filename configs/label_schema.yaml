# What may be labelled. A file of your own in this form, given as --schema, adds to this one:
# new tracks, new labels on these tracks, and new values for these labels.
#
# A track's kind is episode, segment, instant, box, mask or point. A label may have
#   values:   the choices for its `value`. Without them, an episode label takes any text.
#   window_s: for an instant that cannot be placed exactly, the width of the window around it.
#   at_end:   for an episode label, that only the last part of a split episode keeps it.
#   open:     for an episode label, that a file may bring values of its own, up to 200 in all.
version: 1
tracks:
  episode:
    kind: episode
    labels:
      task: {}
      outcome: {values: [success, partial, failure], at_end: true}
      failure_cause:
        values: [missed_grasp, dropped, collision, misplaced, wrong_object, timeout, rig_fault, other]
        open: true
        at_end: true
  phase:
    kind: segment
    labels: [approach, grasp, transport, align, place, release, retract]
  recovery:
    kind: segment
    labels: [recover]
  event:
    kind: instant
    labels:
      grasp: {values: [empty]}
      release: {values: [empty]}
      contact: {}
      failure: {window_s: 0.5}
  waypoint: # the corners of the end effector's path
    kind: instant
    labels: [phase_boundary]
  keyframe: # Ego4D. pnr is the point of no return.
    kind: instant
    labels: [pre_frame, contact_frame, pnr_frame, post_frame]
  hand_box: # 100DOH. A hand's values are its contact states, and an object has its hand's side.
    kind: box
    labels:
      hand: {values: [no_contact, self_contact, other_person, portable_object, stationary_object]}
      object: {}
  hand_mask: # EgoHOS. A second-order object is touched through a tool.
    kind: mask
    labels:
      hand_mask: {}
      object_mask: {values: [first_order, second_order]}
      contact_mask: {}
  relevance: # where the task is in the picture, which is not where anybody looked
    kind: point
    labels:
      task_relevance: {values: [image_centre, end_effector]}
