package main

import (
	"crypto/sha256"
	"fmt"
)

const homepage = "https://github.com/offramp-dev/offramp"

func krewHeader(version string) string {
	return fmt.Sprintf(`apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: offramp
spec:
  version: %s
  homepage: %s
  shortDescription: Preview and explain drains behind AWS balancers
  description: |
    Finds the settings that drop requests at a drain or a rollout behind AWS load balancers.
    With the offramp controller installed, it previews a drain, says what a hold waits for, and lists what each one lost.
  platforms:
`, version, homepage)
}

func krewPlatform(b binary, name string, archive []byte) string {
	return fmt.Sprintf(`    - selector:
        matchLabels: {os: %s, arch: %s}
      uri: %s/releases/download/%s/%s
      sha256: "%x"
      bin: offramp
`, b.system, b.arch, homepage, b.version, name, sha256.Sum256(archive))
}
