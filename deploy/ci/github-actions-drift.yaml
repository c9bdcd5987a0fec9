# Copy to .github/workflows/, list your root modules, and add your own cloud credentials step.
# Neither a prediction nor a targeted plan sees drift, so this plans everything each night, and fails if anything differs.
name: Terraform drift
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - {root: ., workspace: default}
    env:
      ROOT: ${{ matrix.root }}
      TF_WORKSPACE: ${{ matrix.workspace }}
    steps:
      - uses: actions/checkout@v6
      - uses: hashicorp/setup-terraform@v4
        with:
          terraform_wrapper: false
      - run: terraform -chdir="$ROOT" init -input=false
      - name: Plan
        # With no lock, so that a long plan holds up no apply.
        run: terraform -chdir="$ROOT" plan -input=false -no-color -lock=false -detailed-exitcode
