# All that depends on frames and on the screen: _process, timers, a tween and screen notifiers.
extends RLEnvironment


class Watcher extends RLAgent:
	var flat = VisibleOnScreenNotifier2D.new()
	var solid = VisibleOnScreenNotifier3D.new()
	var ticks := 0
	var timeouts := 0
	var tweened := 0.0
	var events := [0, 0, 0, 0]

	func _ready():
		var camera = Camera3D.new()
		camera.current = true
		add_child(camera)
		flat.position = Vector2(-200, 100)
		solid.transform.origin = Vector3(-20, 0, -5)
		flat.screen_entered.connect(_on_event)
		flat.screen_exited.connect(_on_event)
		solid.screen_entered.connect(_on_event)
		solid.screen_exited.connect(_on_event)
		add_child(flat)
		add_child(solid)
		var timer = Timer.new()
		timer.wait_time = 0.11
		timer.autostart = true
		timer.timeout.connect(_on_timeout)
		add_child(timer)
		create_tween().tween_property(self, "tweened", 1.0, 2.0)

	func _on_timeout():
		timeouts += 1

	func _on_event():
		events[events.find(0)] = ticks
		if not 0 in events:
			print("out ", events)

	func _process(delta):
		flat.position.x += 1700 * delta
		solid.transform.origin.x += 70 * delta

	func _physics_process(_delta):
		ticks += 1

	func set_action(_action):
		pass

	func get_data(_request, _storage):
		var width = get_viewport().get_visible_rect().size.x
		return [flat.position.x, timeouts, tweened, width] + events


func _init():
	var watcher = Watcher.new()
	watcher.discrete_actions = 2
	add_child(watcher)
