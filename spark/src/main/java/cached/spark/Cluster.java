package cached.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;

/**
 * The daemons, and how to talk to them. {@code token} and {@code authorities} (PEM) may be empty.
 */
record Cluster(List<URI> daemons, String token, String authorities, int timeoutSeconds)
    implements Serializable {
  static final ObjectMapper JSON = new ObjectMapper();

  private static final int CONNECT_MILLIS = 5_000;
  private static final int MAX_ERROR_BYTES = 1 << 20;
  // Java reuses a connection only for the factory that made it.
  private static final Map<String, SSLSocketFactory> FACTORIES = new ConcurrentHashMap<>();

  /** Asks the daemon that owns the table's name, which then holds its footers. */
  JsonNode plan(String uri, Map<String, Object> request) {
    var failover = new Failover(daemons, uri);
    while (true) {
      try (InputStream body = post(failover.daemon(), "plan", request).getInputStream()) {
        return JSON.readTree(body.readAllBytes());
      } catch (IOException | DaemonException e) {
        failover.moveOn(e);
      }
    }
  }

  /**
   * Returns a response of status 200. With no proxy and no redirect, the token goes only to the
   * daemon.
   */
  HttpURLConnection post(URI daemon, String route, Map<String, Object> request) throws IOException {
    var connection =
        (HttpURLConnection) daemon.resolve("/v1/" + route).toURL().openConnection(Proxy.NO_PROXY);
    if (connection instanceof HttpsURLConnection secure && !authorities.isEmpty()) {
      secure.setSSLSocketFactory(FACTORIES.computeIfAbsent(authorities, Cluster::trusting));
    }
    connection.setInstanceFollowRedirects(false);
    connection.setConnectTimeout(CONNECT_MILLIS);
    connection.setReadTimeout(timeoutSeconds * 1000);
    connection.setRequestProperty("Content-Type", "application/json");
    if (!token.isEmpty()) {
      connection.setRequestProperty("Authorization", "Bearer " + token);
    }
    connection.setDoOutput(true);
    try (OutputStream out = connection.getOutputStream()) {
      out.write(JSON.writeValueAsBytes(request));
    }
    int status = connection.getResponseCode();
    if (status == HttpURLConnection.HTTP_OK) {
      return connection;
    }
    try (InputStream body = connection.getErrorStream()) {
      if (body != null && "application/json".equals(connection.getContentType())) {
        JsonNode error = JSON.readTree(body.readNBytes(MAX_ERROR_BYTES)).path("error");
        if (error.has("code")) {
          throw new DaemonException(error);
        }
      }
    }
    throw new IOException("it answered with status " + status + ", and not as a daemon does");
  }

  private static SSLSocketFactory trusting(String pem) {
    try {
      KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
      store.load(null, null);
      var text = new ByteArrayInputStream(pem.getBytes(StandardCharsets.UTF_8));
      for (var certificate : CertificateFactory.getInstance("X.509").generateCertificates(text)) {
        store.setCertificateEntry(Integer.toString(store.size()), certificate);
      }
      var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      trust.init(store);
      SSLContext context = SSLContext.getInstance("TLS");
      context.init(null, trust.getTrustManagers(), null);
      return context.getSocketFactory();
    } catch (GeneralSecurityException | IOException e) {
      throw new IllegalArgumentException("the CA file holds no PEM certificate", e);
    }
  }

  /** Leaves out the token. */
  @Override
  public String toString() {
    return daemons.toString();
  }
}
