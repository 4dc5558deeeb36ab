package cached.spark;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Set;

/** A request's failure. Its message begins with the daemon's error code. */
final class DaemonException extends RuntimeException {
  private static final long serialVersionUID = 1;

  static final String UNREACHABLE = "daemon_unreachable";
  private static final Set<String> PASSING =
      Set.of("busy", "canceled", "store_unavailable", UNREACHABLE);

  private final String code;

  DaemonException(String code, String message, Throwable cause) {
    super("cached: " + code + ": " + message, cause);
    this.code = code;
  }

  DaemonException(JsonNode error) {
    this(error.path("code").asText(), error.path("message").asText(), null);
  }

  /** Whether another daemon, or another moment, could give another outcome. */
  boolean mayPass() {
    return PASSING.contains(code);
  }
}
