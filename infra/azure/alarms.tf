resource "azurerm_log_analytics_workspace" "keyferry" {
  name                = local.name
  resource_group_name = azurerm_resource_group.keyferry.name
  location            = var.stack.region
  retention_in_days   = var.stack.logRetentionDays
}

resource "azurerm_application_insights" "keyferry" {
  name                = local.name
  resource_group_name = azurerm_resource_group.keyferry.name
  location            = var.stack.region
  application_type    = "Node.JS"
  workspace_id        = azurerm_log_analytics_workspace.keyferry.id
  retention_in_days   = var.stack.logRetentionDays
}

locals {
  alarms   = jsondecode(file("${path.module}/../alarms.json"))
  is_email = !startswith(var.stack.alarmTarget, "/")
  ticks    = "traces | extend entry = parse_json(message) | where tostring(entry.message) == \"${local.alarms.tickMessage}\""

  # Each compares the number of rows that its query finds.
  rules = merge(
    {
      no-tick = { description = local.alarms.noTick, query = local.ticks, operator = "LessThan", rows = 1 }
      dead-letters = {
        description = local.alarms.deadLetters
        query       = "traces | where message contains \"Moving message to queue 'keyferry-work-poison'\""
        operator    = "GreaterThanOrEqual"
        rows        = 1
      }
    },
    {
      for name, gauge in local.alarms.gauges : name => {
        description = gauge.description
        query       = "${local.ticks} | where todouble(entry.${gauge.field}) > ${gauge.above}"
        operator    = "GreaterThanOrEqual"
        rows        = local.alarms.ticksToAlarm
      }
    },
  )
}

resource "azurerm_monitor_action_group" "email" {
  count               = local.is_email ? 1 : 0
  name                = local.name
  resource_group_name = azurerm_resource_group.keyferry.name
  short_name          = "keyferry"
  email_receiver {
    name          = "alarms"
    email_address = var.stack.alarmTarget
  }
}

resource "azurerm_monitor_scheduled_query_rules_alert_v2" "alarm" {
  for_each                = local.rules
  name                    = "${local.name}-${each.key}"
  resource_group_name     = azurerm_resource_group.keyferry.name
  location                = var.stack.region
  description             = each.value.description
  scopes                  = [azurerm_application_insights.keyferry.id]
  severity                = 1
  evaluation_frequency    = "PT5M"
  window_duration         = "PT${local.alarms.windowMinutes}M"
  auto_mitigation_enabled = true
  # A new workspace has no tables yet.
  skip_query_validation = true
  criteria {
    query                   = each.value.query
    time_aggregation_method = "Count"
    operator                = each.value.operator
    threshold               = each.value.rows
  }
  action {
    action_groups = [local.is_email ? azurerm_monitor_action_group.email[0].id : var.stack.alarmTarget]
  }
}
