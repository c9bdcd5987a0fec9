# Add to .gitlab-ci.yml, and copy tfknot-review to ci/. Set TFKNOT_URL, and TFKNOT_API_TOKEN as a masked variable.
# TFKNOT_IMAGE is the image that you built from tfknot's Dockerfile.
preview:
  image:
    name: $TFKNOT_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    TFKNOT_PROPOSAL: mr-$CI_MERGE_REQUEST_IID
    # There is no `terraform init` here, so tfknot gets the modules itself.
    TFKNOT_MODULE_HOSTS: registry.terraform.io,github.com
  before_script:
    # The runner's checkout belongs to another user than the image's.
    - git config --global --add safe.directory "$CI_PROJECT_DIR"
  script:
    # Takes seconds where the plan may take hours. With `--fail-on critical`, and without allow_failure, it stops the
    # pipeline before such a plan starts.
    - tfknot preview --send "$TFKNOT_URL"
  allow_failure: true

plan:
  needs: [preview]
  image:
    name: hashicorp/terraform:1.10.3
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    TFKNOT_PROPOSAL: mr-$CI_MERGE_REQUEST_IID
  before_script:
    - apk add --no-cache curl
    - terraform init -input=false
  script:
    - terraform plan -input=false -no-color -out=tfplan >plan.log 2>&1
  # This runs after a failed plan too, and cannot fail the job.
  after_script:
    - cat plan.log
    - ci/tfknot-review tfplan plan.log 2>&1 | tee tfknot.md
  artifacts:
    when: always
    expose_as: tfknot report
    # Never the plan or its log: they hold secrets.
    paths: [tfknot.md]
