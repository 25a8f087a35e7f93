repo:
  namespace: mprof
  api: v2.0
