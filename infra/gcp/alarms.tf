locals {
  alarms   = jsondecode(file("${path.module}/../alarms.json"))
  is_email = !startswith(var.stack.alarmTarget, "projects/")

  # A metric from a log can hold a number only as a histogram, so each counts the ticks that are over its limit.
  tick_filter = "${local.own_logs} AND jsonPayload.message=\"${local.alarms.tickMessage}\""
  metric_filters = merge(
    { ticks = local.tick_filter },
    { for name, gauge in local.alarms.gauges : name => "${local.tick_filter} AND jsonPayload.${gauge.field}>${gauge.above}" },
  )
  recent = {
    for name, metric in google_logging_metric.tick :
    name => "sum(increase(logging_googleapis_com:user_${metric.name}{monitored_resource=\"cloud_run_revision\"}[${local.alarms.windowMinutes}m]))"
  }

  policies = merge(
    {
      # Unlike a condition on absence, this fires when there has never been a tick.
      no-tick = { description = local.alarms.noTick, query = "absent(${local.recent.ticks} > 0)" }
      dead-letters = {
        description = local.alarms.deadLetters
        query       = "max(pubsub_googleapis_com:subscription_num_undelivered_messages{monitored_resource=\"pubsub_subscription\",subscription_id=\"${google_pubsub_subscription.dead_letters.name}\"}) > 0"
      }
    },
    {
      for name, gauge in local.alarms.gauges :
      name => { description = gauge.description, query = "${local.recent[name]} >= ${local.alarms.ticksToAlarm}" }
    },
  )
}

resource "google_logging_metric" "tick" {
  for_each   = local.metric_filters
  name       = replace("${local.name}-${each.key}", "-", "_")
  filter     = each.value
  depends_on = [google_project_service.needed]
}

resource "google_monitoring_notification_channel" "email" {
  count        = local.is_email ? 1 : 0
  display_name = local.name
  type         = "email"
  labels       = { email_address = var.stack.alarmTarget }
  depends_on   = [google_project_service.needed]
}

resource "google_monitoring_alert_policy" "alarm" {
  for_each              = local.policies
  display_name          = "${local.name}-${each.key}"
  combiner              = "OR"
  notification_channels = [local.is_email ? google_monitoring_notification_channel.email[0].id : var.stack.alarmTarget]
  documentation {
    content = each.value.description
  }
  conditions {
    display_name = each.key
    condition_prometheus_query_language {
      query               = each.value.query
      evaluation_interval = "60s"
      # A new metric takes minutes to become known.
      disable_metric_validation = true
    }
  }
}
