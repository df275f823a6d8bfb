# One agent that reports what reaches it, and misbehaves as the reset's options say.
extends RLEnvironment


class Place extends RLEnvWorld:
	@export var gravity := 9.0
	@export var walls := 2
	@export var wind := Vector3(1, 2, 3)
	@export var title := "plain"
	@export_enum("Day", "Night") var time := 0
	@export var spots: Array[Vector2] = [Vector2(1, 1)]
	@export_range(1, 9) var level := 1
	var walls_at_ready := 0
	var options = null
	var resets := 0
	var draw := 0

	func _ready():
		walls_at_ready = walls
		if title == "overwritten":
			title = "plain"

	func reset(arguments = null):
		options = arguments
		resets += 1
		draw = randi()

	func check_parameters(parameters):
		return "walls cannot be negative" if parameters["walls"] < 0 else ""

	func get_data(observation_request, _storage):
		var data := {}
		for key in observation_request:
			if key in self:
				data[key] = get(key)
		return data if data.size() > 0 else null


class Probe extends RLAgent:
	var ticks := 0
	var fault := ""
	var last_action = null
	var nothing = null

	func get_action_space():
		return {"move": continuous_space(2, -2, 2), "arm": {"grip": discrete_space(3)}}

	func reset(arguments = null):
		ticks = 0
		last_action = null
		fault = arguments.get("fault", "") if arguments is Dictionary else ""
		if fault == "reset":
			nothing.in_reset()

	func set_action(action):
		last_action = action
		match fault:
			"set_action":
				nothing.in_set_action()
			"wedge":
				while true:
					OS.delay_msec(10)
			"quit":
				printerr("the last words")
				get_tree().quit(7)
			"component":
				add_reward(1, "unlisted")
			"warning":
				push_error("only a complaint")

	func _physics_process(_delta):
		ticks += 1
		add_reward(0.25)
		if fault == "_physics_process":
			nothing.in_physics_process()
		if fault == "end" and ticks == 4:
			end_episode()

	func get_data(_observation_request, _storage):
		if last_action != null:
			match fault:
				"get_data":
					nothing.in_get_data()
				"abort":
					return [nothing + 1, 0.5]
				"length":
					return [ticks, 0, 0]
				"vector":
					return [ticks, Vector3.ONE]
		return [ticks, 0.5]

	func get_info():
		if fault == "info" and last_action != null:
			return {"node": self}
		return {} if last_action == null else {"action": last_action}


func _init():
	repeat_action = 3
	max_steps = 5
	for node in [Place.new(), Probe.new()]:
		node.name = "Probe" if node is Probe else "Place"
		add_child(node)
