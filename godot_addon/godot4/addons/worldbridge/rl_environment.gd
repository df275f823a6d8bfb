@tool
@icon("icons/environment.svg")
class_name RLEnvironment
extends Node
## Makes a scene trainable. It finds the RLEnvWorld and the RLAgents below or beside it, unless its
## own `_ready` sets [member world] and [member agent]. Define `_reset()` to reset them your own
## way. Of several in one scene, each is an arena that resets itself.

## With no trainer: an episode is over. [param terminated] is false if it was cut short.
signal episode_ended(terminated)

## The physics ticks in one step.
@export var repeat_action := 4
## An episode is truncated after this many steps. 0 means never.
@export var max_steps := 0
## Whether every episode gets a new instance of the scene. "Auto" means yes, unless a script of
## the environment, the world or an agent defines a reset.
@export_enum("Auto", "Always", "Never") var rebuild_scene := 0
## With no trainer: reset when the scene starts and whenever an episode ends.
@export var auto_reset := true

@export_group("Data")
## The `observation_request` of every reset and step. The setting `observe` replaces it.
@export var observe: PackedStringArray
## The script written by `worldbridge godot schema`. By default, res://worldbridge_schema.gd.
@export var schema: Script

@export_group("Attaching")
## Where a trainer can attach while the scene plays in the editor, such as 11010. 0 opens no port.
@export var attach_port := 0
## How many times faster than real time the scene may run for an attached trainer.
@export var attach_speed := 64

var world: Node
var agent: Node
var agents := []
## Gymnasium's `options` for the reset under way, for `_reset()`.
var reset_arguments = null

var _has_controller := false


## Ends the episode of every agent with the current step.
func end_episode(truncated := false) -> void:
	for each in agents:
		if is_instance_valid(each):
			each.end_episode(truncated)


# Unlike _enter_tree, this runs even when a script that extends this one defines its own.
func _notification(what: int) -> void:
	if what != NOTIFICATION_ENTER_TREE or Engine.is_editor_hint():
		return
	if has_node("/root/Worldbridge"):
		get_node("/root/Worldbridge").add_environment(self)
	else:
		push_error("worldbridge: the Worldbridge autoload is missing. Run `worldbridge godot install`.")


#region Godot 4
func _get_configuration_warnings() -> PackedStringArray:
	return load("res://addons/worldbridge/editor/warnings.gd").of(self)
#endregion
