locals {
  # Separate services, so that events never wait behind periodic work. An invocation stops working after 50 s.
  gated = {
    events = { caller = "fwd", timeout = 70, requests = 20, instances = ceil(var.stack.concurrency / 20) }
    tick   = { caller = "call", timeout = 120, requests = 1, instances = 2 }
    work   = { caller = "call", timeout = 70, requests = 2, instances = ceil(var.stack.concurrency / 32) }
  }
  # It verifies its callers itself.
  open      = { announce = { caller = "", timeout = 70, requests = 20, instances = 1 } }
  functions = merge(local.gated, { for key, function in local.open : key => function if var.stack.announcements == "on" })
}

resource "google_cloudfunctions2_function" "keyferry" {
  for_each = local.functions
  name     = "${local.name}-${each.key}"
  location = var.stack.region

  build_config {
    runtime           = "nodejs24"
    entry_point       = each.key
    service_account   = google_service_account.helper["make"].name
    docker_repository = google_artifact_registry_repository.images.id
    source {
      storage_source {
        bucket = google_storage_bucket.code.name
        object = google_storage_bucket_object.zip.name
      }
    }
  }

  service_config {
    service_account_email            = local.function.email
    available_memory                 = "${var.stack.memory}Mi"
    available_cpu                    = "1"
    timeout_seconds                  = each.value.timeout
    max_instance_count               = each.value.instances
    max_instance_request_concurrency = each.value.requests
    # Cloud Scheduler and Pub/Sub of the same project count as internal.
    ingress_settings = each.value.caller == "call" ? "ALLOW_INTERNAL_ONLY" : "ALLOW_ALL"

    environment_variables = merge(
      { NODE_OPTIONS = var.stack.nodeOptions, KEYFERRY_QUEUE = google_pubsub_topic.queue["work"].id },
      local.is_gke
      ? { KEYFERRY_CLUSTER = var.stack.cluster, KEYFERRY_PRIVATE_ENDPOINT = tostring(var.stack.subnet != null) }
      : { KEYFERRY_KUBECONFIG_SECRET = "${var.stack.kubeconfigSecret}/versions/latest" },
    )

    direct_vpc_egress = (
      var.stack.subnet == null ? null : var.stack.egress == "all" ? "VPC_EGRESS_ALL_TRAFFIC" : "VPC_EGRESS_PRIVATE_RANGES_ONLY"
    )
    dynamic "direct_vpc_network_interface" {
      for_each = compact([var.stack.subnet])
      content {
        subnetwork = direct_vpc_network_interface.value
      }
    }
  }

  depends_on = [
    google_artifact_registry_repository_iam_member.builder,
    google_project_iam_member.builder_logs,
    google_project_iam_member.builder_sources,
  ]
}

# The gate is that of the Cloud Run service under each function.
resource "google_cloud_run_v2_service_iam_member" "caller" {
  for_each = local.functions
  name     = google_cloudfunctions2_function.keyferry[each.key].name
  location = var.stack.region
  role     = "roles/run.invoker"
  member   = each.value.caller == "" ? "allUsers" : google_service_account.helper[each.value.caller].member
}

resource "google_cloud_scheduler_job" "tick" {
  name             = "${local.name}-tick"
  schedule         = "* * * * *"
  attempt_deadline = "${local.functions.tick.timeout}s"
  http_target {
    uri         = "${google_cloudfunctions2_function.keyferry["tick"].service_config[0].uri}/"
    http_method = "POST"
    oidc_token {
      service_account_email = google_service_account.helper["call"].email
      audience              = google_cloudfunctions2_function.keyferry["tick"].service_config[0].uri
    }
  }
  depends_on = [google_cloud_run_v2_service_iam_member.caller]
}
