terraform {
  required_version = ">= 1.8"
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

# The serverless plugin has checked these, and filled in the defaults.
variable "stack" {
  type = object({
    stage                    = string
    project                  = string
    region                   = string
    alarmTarget              = string
    zipHash                  = string
    nodeOptions              = string
    concurrency              = number
    memory                   = number
    logRetentionDays         = number
    announcements            = optional(string, "off")
    cluster                  = optional(string)
    kubeconfigSecret         = optional(string)
    serviceAccount           = optional(string)
    workloadIdentityProvider = optional(string)
    subnet                   = optional(string)
    egress                   = optional(string)
  })
}

provider "google" {
  project = var.stack.project
  region  = var.stack.region
}

locals {
  name   = "keyferry-${var.stack.stage}"
  is_gke = var.stack.cluster != null
}

resource "google_project_service" "needed" {
  for_each = toset([
    "artifactregistry", "cloudbuild", "clouderrorreporting", "cloudfunctions", "cloudscheduler", "iam",
    "iamcredentials", "logging", "monitoring", "pubsub", "run", "storage", local.is_gke ? "container" : "secretmanager",
  ])
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

output "stack" {
  description = "What this was deployed with, so that remove needs no parameter again"
  value       = var.stack
}

output "values" {
  description = "The chart's values"
  value = {
    cloud = "gcp"
    function = merge({
      url = google_cloudfunctions2_function.keyferry["events"].service_config[0].uri
      # GKE may know a service account by either name.
      subjects = [for name in [local.function.email, local.function.unique_id] : { kind = "User", name = name } if local.is_gke]
      }, {
      for key, function in google_cloudfunctions2_function.keyferry : "announceUrl" => "${function.service_config[0].uri}/announce" if key == "announce"
    })
    gcp = {
      serviceAccount           = google_service_account.helper["fwd"].email
      workloadIdentityProvider = var.stack.workloadIdentityProvider == null ? "" : var.stack.workloadIdentityProvider
    }
  }
}
