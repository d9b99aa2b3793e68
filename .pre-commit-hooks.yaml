- id: privclaim-validate
  name: privclaim validate
  description: Check the format and consistency of the privacy claims that changed.
  entry: privclaim validate
  language: python
  files: (?i)\.claim\.(ya?ml|json)$
  require_serial: true
- id: privclaim-verify
  name: privclaim verify
  description: Recompute the privacy claims that changed, and check their guarantees.
  entry: privclaim verify
  language: python
  files: (?i)\.claim\.(ya?ml|json)$
  require_serial: true
