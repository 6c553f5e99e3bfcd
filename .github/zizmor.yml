rules:
  unpinned-uses:
    config:
      policies:
        actions/*: ref-pin # GitHub's own, by major version. Any other needs a commit hash.
