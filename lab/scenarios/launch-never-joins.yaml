description: An instance never becomes a node. The launch hook is completed at its limit, with a warning.
tags: [guard]
nodes: 1
group: {noHook: true}
offramp: {settings: {serving: {enabled: true, launchHook: offramp-launch, launchLimit: 5s}, autoScaling: {createHook: true}}}
steps:
  - expect: {hooks: 2}
  - kubectl: wait node/node-1 --for=condition=offramp.dev/Serving
  - {launch: node-2, neverJoins: true}
  - expect: {inService: node-2, event: {reason: LaunchedUnfit, message: has not joined}}
    within: 15s
