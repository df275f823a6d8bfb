# An episode that leaves all it can behind. Its observation is what the next one finds of that.
extends RLEnvironment


class Leaker extends RLAgent:
	var me = Area2D.new()
	var spike = Area2D.new()
	var ticks := 0
	var hit_at := 0
	var resets := 0
	var tweened := 0.0
	var timed_out := false
	var holds_key := false

	func _ready():
		for area in [me, spike]:
			area.add_child(CollisionShape2D.new())
			area.get_child(0).shape = CircleShape2D.new()
			add_child(area)
		spike.position.x = 500
		me.area_entered.connect(_on_hit)

	func _on_hit(_area):
		me.get_child(0).set_deferred("disabled", true)
		get_node("Coin").queue_free()
		create_tween().tween_property(self, "tweened", 5.0, 1.0)
		Input.action_press("ui_right")
		var key = InputEventKey.new()
		key.keycode = KEY_SPACE
		key.pressed = true
		Input.parse_input_event(key)
		var stick = InputEventJoypadMotion.new()
		stick.axis = 3
		stick.axis_value = 1.0
		Input.parse_input_event(stick)
		Engine.physics_ticks_per_second = 120
		Engine.time_scale = 0.5
		Engine.set_deferred("time_scale", 0.25)
		get_tree().set_deferred("paused", true)
		end_episode()
		await get_tree().create_timer(0.1).timeout
		timed_out = true

	func _input(event):
		if event is InputEventKey:
			holds_key = event.pressed

	func reset(_arguments = null):
		ticks = 0
		resets += 1
		hit_at = 10 + resets
		tweened = 0.0
		timed_out = false
		spike.position.x = 500
		me.get_child(0).disabled = false
		if not has_node("Coin"):
			var coin = Node.new()
			coin.name = "Coin"
			add_child(coin)

	func _physics_process(delta):
		ticks += 1
		if ticks == 9 and not is_driven():
			print("out ", PackedByteArray(get_data([], null)).hex_encode(), " ", int(round(1 / delta)))
		if ticks == hit_at:
			spike.position.x = 0

	func set_action(_action):
		pass

	func get_data(_request, _storage):
		return [
			me.get_child(0).disabled,
			not has_node("Coin"),
			tweened != 0,
			timed_out,
			Input.is_action_pressed("ui_right"),
			is_driven() and (holds_key or Input.is_key_pressed(KEY_SPACE) or Input.get_joy_axis(0, 3)),
			Engine.time_scale != 1 or Engine.physics_ticks_per_second != 60,
			get_tree().paused,
		]


func _init():
	var leaker = Leaker.new()
	leaker.discrete_actions = 2
	add_child(leaker)
