package ilion.packager;

import java.io.ByteArrayOutputStream;
import java.nio.file.Path;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.transform.TransformerException;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import org.w3c.dom.Document;
import org.w3c.dom.Node;

/** An editable POM. */
record Pom(Document document) {
  static Pom read(Path path) throws Exception {
    return new Pom(DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(path.toFile()));
  }

  String getVersion() {
    return getOrAddChild(document.getDocumentElement(), "version").getTextContent();
  }

  void setVersion(String version) {
    getOrAddChild(document.getDocumentElement(), "version").setTextContent(version);
  }

  /** Adds it before the others, so a class loader finds it without opening their jars. */
  void addDependency(String groupId, String artifactId, String version) {
    Node dependencies = getOrAddChild(document.getDocumentElement(), "dependencies");
    Node dependency = document.createElement("dependency");
    dependencies.insertBefore(dependency, dependencies.getFirstChild());
    getOrAddChild(dependency, "groupId").setTextContent(groupId);
    getOrAddChild(dependency, "artifactId").setTextContent(artifactId);
    getOrAddChild(dependency, "version").setTextContent(version);
  }

  private Node getOrAddChild(Node parent, String name) {
    for (Node child = parent.getFirstChild(); child != null; child = child.getNextSibling()) {
      if (child.getNodeName().equals(name)) {
        return child;
      }
    }
    return parent.appendChild(document.createElement(name));
  }

  byte[] toBytes() throws TransformerException {
    var bytes = new ByteArrayOutputStream();
    var transformer = TransformerFactory.newInstance().newTransformer();
    transformer.transform(new DOMSource(document), new StreamResult(bytes));
    return bytes.toByteArray();
  }
}
